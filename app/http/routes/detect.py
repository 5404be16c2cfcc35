"""A picture in; its detections, or the picture with them marked, out."""

import string
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from app.http.routes.access import Authorised, Running
from app.http.schemas import (
    FILE,
    Model,
    Options,
    PictureOptions,
    Reply,
    plain,
    problems,
    upload_body,
)
from app.http.service import Job
from app.media.drawing import as_jpeg, draw_boxes
from app.media.privacy import HidingOptions, hide

router = APIRouter(tags=["detection"])


@router.post("/detect", responses=problems(), openapi_extra=upload_body())
async def detect(request: Request, service: Authorised, _: Annotated[Options, Query()]) -> Reply:
    """Find the objects in a picture, by falling score. Options may also be form or JSON fields."""

    def work(job: Job[Options]) -> Reply:
        query = job.query(job.options)
        picture = job.decode(query.long_side)
        detections = job.detect(picture, query)
        return Reply.model_validate(
            {
                "image": {"width": picture.size_wh[0], "height": picture.size_wh[1]},
                "model": service.detector.name,
                "detections": [plain(each) for each in detections],
                "warnings": detections.warnings,
                "timing_ms": job.timing_ms,
            }
        )

    return await service.answer(request, work, Options)


@router.post(
    "/detect/image",
    response_class=Response,
    responses=problems()
    | {200: {"description": "The picture.", "content": {"image/jpeg": {"schema": FILE}}}},
    openapi_extra=upload_body(),
)
async def detect_image(
    request: Request, service: Authorised, _: Annotated[PictureOptions, Query()]
) -> Response:
    """Return the upright picture with its objects boxed or blurred, and with no metadata."""

    def work(job: Job[PictureOptions]) -> Response:
        query = job.query(job.options)
        picture = job.decode(query.long_side)
        detections = job.detect(picture, query)
        if picture.image.size != picture.size_wh:
            picture = job.decode()
        with job.stage("draw"):
            if isinstance(query, HidingOptions):
                hide(picture.image, query.select(detections))
            else:
                draw_boxes(picture.image, detections)
            response = Response(as_jpeg(picture.image), media_type="image/jpeg")
        if warnings := detections.warnings:
            response.headers["X-Warning"] = quote(" ".join(warnings), string.punctuation + " ")
        return response

    return await service.answer(request, work, PictureOptions)


@router.get("/model")
async def model(service: Running) -> Model:
    """Describe the model that is served."""
    detector = service.detector
    return Model(
        name=detector.name,
        classes=list(detector.classes),
        threshold=detector.threshold,
        device=detector.device,
        runtime=detector.runtime,
    )
