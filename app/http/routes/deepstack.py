"""The DeepStack and CodeProject.AI protocol, for Frigate, Home Assistant and Blue Iris."""

import math
from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from app.http.errors import DEEPSTACK_PREFIX
from app.http.routes.access import OfferedKeys, Running
from app.http.schemas import Options, Problem, problems, upload_body
from app.http.service import Job
from models.detections import LEAST_SIZE, Detection
from models.errors import InputError

DEFAULT_CONFIDENCE = 0.4

router = APIRouter(tags=["DeepStack"])


class Prediction(BaseModel):
    label: Literal["person", "car"]
    confidence: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


class Predictions(BaseModel):
    success: bool
    predictions: list[Prediction]


class Failure(Problem):
    success: bool
    error: str


@router.post(
    f"{DEEPSTACK_PREFIX}/detection",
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

    def work(job: Job) -> Predictions:
        fields = job.upload.fields
        service.check_key([*keys, fields.get("api_key", b"")])
        confidence = _confidence(fields.get("min_confidence", b"").strip())
        most = service.settings.deepstack_max_detections
        query = job.query(Options.model_validate({"min_score": confidence, "max_detections": most}))
        picture = job.decode(query.size)
        query = replace(query, size=max(*picture.image.size, LEAST_SIZE))
        return Predictions(
            success=True, predictions=list(map(_predict, job.detect(picture, query)))
        )

    return await service.answer(request, work)


def _confidence(text: bytes) -> float:
    try:
        confidence = float(text or DEFAULT_CONFIDENCE)
    except ValueError:
        confidence = math.nan
    if not 0 <= confidence <= 1:
        raise InputError("min_confidence must be a number from 0 to 1, such as 0.4.")
    return confidence


def _predict(detection: Detection) -> Prediction:
    x1, y1, x2, y2 = detection.box
    return Prediction(
        label="car" if detection.label == "car" else "person",
        confidence=detection.score,
        x_min=math.floor(x1),
        y_min=math.floor(y1),
        x_max=math.ceil(x2),
        y_max=math.ceil(y2),
    )
