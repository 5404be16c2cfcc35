"""What crosses the wire, as the OpenAPI document describes it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import models.detections
from app.http.errors import describe
from app.media import privacy
from app.settings import Settings
from models.detections import DEFAULT_DETECTIONS, LEAST_SIZE, SearchOptions
from models.errors import InputError, LimitError
from models.spec import DEFAULT_SIZE

LONGEST_OPTION = 4096

Proposals = Sequence[Sequence[float]] | None


class BaseOptions(BaseModel):
    """What a route takes beside the picture: in the query, as form fields or in JSON."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def read(cls, fields: Iterable[tuple[str, Any]]) -> Self:
        given: dict[str, Any] = {}
        for name, value in fields:
            if name not in cls.model_fields:
                given[name] = None
            elif len(text := str(value).strip()) > LONGEST_OPTION:
                raise LimitError(f"{name} is over the limit of {LONGEST_OPTION} characters.")
            elif value is None or not text:  # As a web form sends what was left blank.
                continue
            elif name == "labels":
                given.setdefault(name, []).extend(value if isinstance(value, list) else [value])
            elif given.setdefault(name, text) != text:
                raise InputError(f"{name} is given twice, with different values.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(describe(error.errors())) from error

    @abstractmethod
    def search(
        self, size_wh: tuple[int, int], proposals: Proposals, settings: Settings
    ) -> SearchOptions:
        """Return how to search a picture of this size."""


class Options(BaseOptions):
    min_score: float | None = Field(
        None, ge=0, le=1, description="By default, the model's own threshold."
    )
    labels: list[str] = Field(
        [], description="The model's classes, repeated or with commas; all of them by default."
    )
    max_detections: int = Field(DEFAULT_DETECTIONS, ge=1)
    size: int | None = Field(
        None,
        ge=LEAST_SIZE,
        description=f"The long side that the model sees; {DEFAULT_SIZE} by default.",
    )
    tile: bool | None = Field(
        None, description="Also search tiles, for small objects in a large frame."
    )

    def search(
        self, size_wh: tuple[int, int], proposals: Proposals, settings: Settings
    ) -> SearchOptions:
        return SearchOptions(
            min_score=self.min_score,
            labels=self.labels or None,
            max_detections=self.max_detections,
            size=self.size or min(DEFAULT_SIZE, settings.max_size),
            tile=bool(self.tile),
            proposals=proposals,
            max_tiles=settings.max_tiles,
        )


class PictureOptions(Options):
    style: Literal["boxes", "blur"] = Field(
        "boxes",
        description="Draw the objects, or hide them. Hiding has its own, cautious defaults.",
    )

    def search(
        self, size_wh: tuple[int, int], proposals: Proposals, settings: Settings
    ) -> SearchOptions:
        asked = super().search(size_wh, proposals, settings)
        if self.style == "boxes":
            return asked
        cautious = privacy.search_options(
            size_wh,
            min_score=self.min_score,
            labels=asked.labels,
            size=asked.size,
            tile=self.tile if proposals is None else False,
            max_tiles=settings.max_tiles,
        )
        return replace(cautious, proposals=proposals)


class Box(BaseModel):
    """Pixels of the upright picture."""

    x1: float
    y1: float
    x2: float
    y2: float


class JsonUpload(BaseModel):
    """The picture, and any of the query's options."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    image: str = Field(description="Base64, or a data URI.")
    proposals: list[list[float] | Box] | None = Field(
        None, description="Boxes to score and refine in place of the model's own: x1, y1, x2, y2."
    )


class Detection(BaseModel):
    label: str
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


class Model(BaseModel):
    name: str
    classes: list[str]
    threshold: float = Field(description="The default `min_score`.")
    device: str
    runtime: str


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
    422: "An option is wrong or unknown.",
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
