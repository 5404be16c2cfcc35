"""The page, and the routes that only it uses. Those under /demo/ are not public."""

import base64
import shlex
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field, Json

from app.http.routes.access import Authorised
from app.http.schemas import plain
from app.http.service import Job
from app.media.drawing import as_jpeg
from models.errors import InputError
from models.explain import explain
from models.tracking.places import Places

STATIC = Path(__file__).parents[2] / "static"
PREVIEW_SIDE = 1920
POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'none'"
MOST_CORNERS = 100

router = APIRouter(include_in_schema=False)


class Place(BaseModel):
    kind: Literal["line", "zone", "ignore"]
    name: str
    points: list[int | float] = Field(max_length=2 * MOST_CORNERS)


class Sketch(BaseModel):
    width: int
    height: int
    places: Json[list[Place]]


@router.head("/")
@router.get("/")
async def page() -> FileResponse:
    return FileResponse(STATIC / "index.html", headers={"Content-Security-Policy": POLICY})


@router.get("/demo/key", status_code=204)
async def check_key(_: Authorised) -> None:
    """Succeed if the key is right, or if none is needed."""


@router.post("/demo/preview")
async def preview(request: Request, service: Authorised) -> JSONResponse:
    return await service.answer(request, lambda job: JSONResponse(_preview(job)))


@router.post("/demo/explain")
async def explain_picture(request: Request, service: Authorised) -> JSONResponse:
    """Answer as /detect does, and add a preview and what was pooled for each detection."""

    def work(job: Job) -> JSONResponse:
        query = job.query(job.options)
        picture = job.decode(query.long_side)
        with job.stage("detect"):
            detections, readings = explain(job.detector, picture, query)
        config = job.detector.spec.config
        reply = {
            "model": job.detector.name,
            "detections": [plain(each) for each in detections],
            "warnings": picture.warnings + detections.warnings,
            "timing_ms": job.timing_ms,
            "head": {"reduction": config.pooling, "channels": config.channels},
            # Not `asdict`, which would copy every number by itself.
            "readings": [vars(r) | {"grids": list(map(vars, r.grids))} for r in readings],
        }
        return JSONResponse(_preview(job) | reply)

    return await service.answer(request, work)


@router.get("/demo/places")
def write_places(_: Authorised, sketch: Annotated[Sketch, Query()]) -> dict[str, str]:
    """Check drawn places as `count` would, and write them as its arguments and as YAML."""
    names = Counter(place.name for place in sketch.places if place.kind != "ignore")
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{repeated[0]!r} names two places; rename one")
    settings: dict[str, Any] = {
        "lines": {p.name: p.points for p in sketch.places if p.kind == "line"},
        "zones": {p.name: p.points for p in sketch.places if p.kind == "zone"},
        "ignore": [p.points for p in sketch.places if p.kind == "ignore"],
    }
    Places.of(**settings).check_within((sketch.width, sketch.height))
    used = {key: value for key, value in settings.items() if value}
    text = yaml.safe_dump(used, default_flow_style=None, sort_keys=False, allow_unicode=True)
    return {
        "yaml": textwrap.indent(text, "    "),
        "arguments": " ".join(map(_argument, sketch.places)),
    }


def _argument(place: Place) -> str:
    name = "" if place.kind == "ignore" else f"{place.name}="
    value = name + ",".join(map(str, place.points))
    # By itself, a value that starts with a dash would be read as an option.
    return f"--{place.kind}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def _preview(job: Job) -> dict[str, object]:
    """Return the upright size, and a small JPEG: browsers show neither HEIC nor TIFF."""
    picture = job.decode(PREVIEW_SIDE)
    return {
        "image": {"width": picture.size_wh[0], "height": picture.size_wh[1]},
        "preview": f"data:image/jpeg;base64,{base64.b64encode(as_jpeg(picture.image)).decode()}",
    }
