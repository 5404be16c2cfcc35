"""What crosses the wire, as the OpenAPI document describes it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

import models.detections
from models.detections import DEFAULT_DETECTIONS, LEAST_SIZE
from models.spec import DEFAULT_SIZE

Label = Literal["pedestrian", "car"]


def _split_commas(values: Sequence[str]) -> list[str]:
    return [label.strip().lower() for value in values for label in value.split(",")]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    min_score: float | None = Field(
        None, ge=0, le=1, description="By default, the threshold at which the model's F1 is best."
    )
    labels: Annotated[list[Label], BeforeValidator(_split_commas)] = Field(
        ["pedestrian", "car"], description="Repeated, or separated by commas."
    )
    max_detections: int = Field(DEFAULT_DETECTIONS, ge=1)
    size: int | None = Field(
        None,
        ge=LEAST_SIZE,
        description=f"The long side that the model sees; {DEFAULT_SIZE} by default.",
    )
    tile: bool = Field(False, description="Also search tiles, for small objects in a large frame.")


class PictureOptions(Options):
    style: Literal["boxes", "blur"] = Field("boxes", description="Draw the objects, or hide them.")


class Box(BaseModel):
    """Pixels of the upright picture."""

    x1: float
    y1: float
    x2: float
    y2: float


class JsonUpload(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    image: str = Field(description="Base64, or a data URI.")
    proposals: list[list[float] | Box] | None = Field(
        None, description="Boxes to score and refine in place of the model's own: x1, y1, x2, y2."
    )


class Detection(BaseModel):
    label: Label
    score: float
    box: Box


class Size(BaseModel):
    width: int
    height: int


class Timing(BaseModel):
    decode: float
    detect: float


class Reply(BaseModel):
    image: Size
    model: str
    detections: list[Detection]
    warnings: list[str]
    timing_ms: Timing


class Problem(BaseModel):
    detail: str


class Health(BaseModel):
    status: Literal["alive", "ready"]


def plain(detection: models.detections.Detection) -> dict[str, Any]:
    """Return a detection as the service and the command line both write it."""
    return {"label": detection.label, "score": detection.score, "box": detection.box._asdict()}


PROBLEMS = {
    400: "The upload or the picture cannot be read.",
    401: "The API key is missing or wrong.",
    408: "The upload stalled.",
    413: "The request or the picture is over a limit.",
    415: "The upload is not a picture.",
    422: "An option is wrong.",
    503: "The service is busy or not ready; see Retry-After.",
}
FILE = {"type": "string", "format": "binary"}


def problems(model: type[BaseModel] = Problem) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": model, "description": text} for status, text in PROBLEMS.items()}


def upload_body(**fields: dict[str, Any]) -> dict[str, Any]:
    """Describe the body of a route, which reads it by itself to hold it to the limits."""
    form = {"type": "object", "required": ["image"], "properties": {"image": FILE, **fields}}
    content: dict[str, Any] = {"multipart/form-data": {"schema": form}}
    if not fields:
        document = JsonUpload.model_json_schema(ref_template="#/components/schemas/{model}")
        del document["$defs"]
        content |= {"application/octet-stream": {"schema": FILE}}
        content |= {"application/json": {"schema": document}}
    return {"requestBody": {"required": True, "content": content}}
