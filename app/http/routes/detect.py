"""A picture in; its detections, or the picture with them marked, out."""

import sys
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.http.routes.access import Authorised
from app.http.schemas import FILE, Options, PictureOptions, Reply, plain, problems, upload_body
from app.http.service import Job
from app.media.drawing import STYLES, as_jpeg

router = APIRouter(tags=["detection"], responses=problems())


@router.post("/detect", openapi_extra=upload_body())
async def detect(
    request: Request, service: Authorised, options: Annotated[Options, Query()]
) -> Reply:
    """Find the cars and pedestrians in a picture, by falling score."""

    def work(job: Job) -> Reply:
        query = job.query(options)
        picture = job.decode(query.long_side)
        detections = job.detect(picture, query)
        return Reply.model_validate(
            {
                "image": {"width": picture.size_wh[0], "height": picture.size_wh[1]},
                "model": service.detector.name,
                "detections": [plain(each) for each in detections],
                "warnings": picture.warnings,
                "timing_ms": job.timing_ms,
            }
        )

    return await service.answer(request, work)


@router.post(
    "/detect/image",
    response_class=Response,
    responses={200: {"description": "The picture.", "content": {"image/jpeg": {"schema": FILE}}}},
    openapi_extra=upload_body(),
)
async def detect_image(
    request: Request, service: Authorised, options: Annotated[PictureOptions, Query()]
) -> Response:
    """Return the upright picture with its objects boxed or blurred, and with no metadata."""

    def work(job: Job) -> Response:
        query = job.query(options)
        if options.style == "blur":  # Nobody may stay visible for being the 101st.
            query = replace(query, max_detections=sys.maxsize)
        detections = job.detect(job.decode(query.long_side), query)
        picture = job.decode()
        with job.stage("draw"):
            STYLES[options.style](picture.image, detections)
            headers = {"X-Warning": " ".join(picture.warnings)} if picture.warnings else None
            return Response(as_jpeg(picture.image), headers=headers, media_type="image/jpeg")

    return await service.answer(request, work)
