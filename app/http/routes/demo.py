"""The demo page, and the routes that only it uses. Those under /demo/ are not public."""

import base64
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, JSONResponse

from app.http.routes.access import Authorised, Running
from app.http.schemas import Options
from app.http.service import Job
from app.media.drawing import as_jpeg
from models.explain import explain

STATIC = Path(__file__).parents[2] / "static"
PREVIEW_SIDE = 1920
POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'none'"

router = APIRouter(include_in_schema=False)


@router.head("/")
@router.get("/")
async def page() -> FileResponse:
    return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": POLICY})


@router.get("/demo/config")
async def config(service: Running) -> JSONResponse:
    needs_key = bool(service.settings.api_key)
    return JSONResponse({"threshold": service.detector.threshold, "needs_key": needs_key})


@router.post("/demo/explain")
async def explain_picture(
    request: Request, service: Authorised, options: Annotated[Options, Query()]
) -> JSONResponse:
    """Return the model's inner values, and a preview: browsers show neither HEIC nor TIFF."""

    def work(job: Job) -> JSONResponse:
        query = job.query(options)
        explanation = explain(job.detector, job.decode(query.size), query)
        preview = base64.b64encode(as_jpeg(job.decode(PREVIEW_SIDE).image)).decode()
        return JSONResponse(asdict(explanation) | {"preview": f"data:image/jpeg;base64,{preview}"})

    return await service.answer(request, work)
