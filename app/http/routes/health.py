"""What an orchestrator and a monitor ask. None of it waits for the queue or needs the key."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.http.keys import accepts
from app.http.routes.access import OfferedKeys, Running
from app.http.schemas import Health, problems

router = APIRouter(tags=["operation"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> Health:
    """The process is alive."""
    return Health(status="alive")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses={503: problems()[503]})
async def readyz(service: Running) -> Health:
    """The model is warm and in working order."""
    service.check_ready()
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Running, keys: OfferedKeys) -> Response:
    """Prometheus metrics. Those of cameras tell who is home, and are added only for the key."""
    text = generate_latest(service.metrics.registry)
    if service.station and accepts(service.settings, *keys):
        text += generate_latest(service.station.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
