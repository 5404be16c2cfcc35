"""The DeepStack and CodeProject.AI protocol, for Frigate, Home Assistant and Blue Iris."""

import math
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from app.http.keys import accepts
from app.http.routes.access import OfferedKeys, Running
from app.http.schemas import BaseOptions, Problem, Proposals, problems, upload_body
from app.http.service import Job
from app.settings import Settings
from models.detections import LEAST_SIZE, Detection, SearchOptions
from models.spec import DEFAULT_SIZE

DEFAULT_CONFIDENCE = 0.4
# The recorders know COCO's names.
NAMES = {"pedestrian": "person"}

router = APIRouter(prefix="/v1", tags=["DeepStack"])


class Form(BaseOptions):
    # Recorders send fields that only other servers know.
    model_config = ConfigDict(extra="ignore")

    min_confidence: float | None = Field(None, ge=0, le=1)

    def search(
        self, size_wh: tuple[int, int], proposals: Proposals, settings: Settings
    ) -> SearchOptions:
        return SearchOptions(
            min_score=DEFAULT_CONFIDENCE if self.min_confidence is None else self.min_confidence,
            max_detections=sys.maxsize,
            size=min(max(*size_wh, LEAST_SIZE), DEFAULT_SIZE, settings.max_size),
        )


class Prediction(BaseModel):
    label: str
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Predictions(BaseModel):
    success: bool = True
    predictions: list[Prediction]
    warnings: list[str]


class Failure(Problem):
    success: bool
    error: str


class CustomModels(BaseModel):
    success: bool = True
    command: Literal["list"] = "list"
    models: list[str]


class Version(BaseModel):
    major: int
    minor: int
    patch: int


class Update(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    success: bool = True
    message: str = ""
    current: Version
    latest: Version
    update_available: bool


@router.post(
    "/vision/detection",
    responses=problems(Failure),
    openapi_extra=upload_body(
        api_key={"type": "string"},
        min_confidence={
            "type": "number",
            "minimum": 0,
            "maximum": 1,
            "default": DEFAULT_CONFIDENCE,
        },
    ),
)
async def deepstack_detection(request: Request, service: Running, keys: OfferedKeys) -> Predictions:
    """Detect as DeepStack does: people are `person`, and a small picture is never enlarged."""

    def work(job: Job[Form]) -> Predictions:
        query = job.query(job.options)
        detections = job.detect(job.decode(query.size), query)
        predictions, warnings = list(map(_predict, detections)), list(detections.warnings)
        most = service.settings.deepstack_max_detections
        # Frigate fails on a 21st row, and sends no min_confidence. Home Assistant counts the rows.
        if job.options.min_confidence is None and len(predictions) > most:
            warnings.append(
                f"Only {most} of {len(predictions)} objects are listed, people first; "
                "send min_confidence to get them all."
            )
            predictions = _people_first(predictions, most)
        return Predictions(predictions=predictions, warnings=warnings)

    key_in_form = not accepts(service.settings, *keys)
    return await service.answer(request, work, Form, key_in_form)


@router.post("/vision/custom/list")
async def custom_models() -> CustomModels:
    """Blue Iris and Agent DVR ask for further models. There is only the one that is served."""
    return CustomModels(models=[])


@router.get("/status/updateavailable")
async def update_available() -> Update:
    """Blue Iris and Agent DVR ask for a newer version. The service looks nothing up."""
    major, minor, patch = map(int, re.findall(r"\d+", version("streetpool"))[:3])
    own = Version(major=major, minor=minor, patch=patch)
    return Update(current=own, latest=own, update_available=False)


def _people_first(predictions: Sequence[Prediction], most: int) -> list[Prediction]:
    """Choose with people first, but list by falling confidence: Frigate stops at a low one."""
    chosen = sorted(predictions, key=lambda each: each.label != "person")[:most]
    return sorted(chosen, key=lambda each: -each.confidence)


def _predict(detection: Detection) -> Prediction:
    x1, y1, x2, y2 = detection.box
    return Prediction(
        label=NAMES.get(detection.label, detection.label),
        confidence=detection.score,
        x_min=math.floor(x1),
        y_min=math.floor(y1),
        x_max=math.ceil(x2),
        y_max=math.ceil(y2),
    )
