"""Putting the service together, starting it and stopping it."""

import asyncio
import logging
import socket
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from PIL import Image

from app.http.errors import answer_errors
from app.http.intake import FinishUploads
from app.http.observability import Metrics, Observe
from app.http.routes import deepstack, demo, detect, health
from app.http.service import Service
from app.settings import Settings
from models.detector import Detector
from models.hardware import usable_cores

log = logging.getLogger(__name__)

# The commonest frames: 4:3, 16:9, a camera recorder's square crop and a phone held upright.
WARM_SIZES = ((640, 480), (640, 360), (320, 320), (480, 640))
GRACE_SECONDS = 0.3


def load_detector(settings: Settings) -> Detector:
    """Load the model and run it, so that no request pays for a first time."""
    threads = settings.threads or usable_cores()
    detector = Detector.load(
        settings.model,
        device=settings.device,
        runtime=settings.runtime,
        threads=threads,
        detr=settings.detr,
    )
    for size in WARM_SIZES:
        detector(Image.new("RGB", size), size=max(size), proposals=[(8, 8, 99, 99)])
    log.info("Model %s runs on %s in %s.", detector.name, detector.device, detector.runtime)
    return detector


def _configure_pillow(settings: Settings) -> None:
    # Our limit speaks first; Pillow's, at twice this, guards what is read with a header.
    Image.MAX_IMAGE_PIXELS = settings.max_pixels
    warnings.filterwarnings("ignore", module="PIL")
    # glibc gives back only blocks over 32 MB. Smaller ones would stay with each decoding thread.
    Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]


def create_app(settings: Settings, detector: Detector | None = None) -> FastAPI:
    """Return the application. Without a detector, it loads the settings' own as it starts."""
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        _configure_pillow(settings)
        with closing(Service(settings, detector or load_detector(settings), metrics)) as service:
            yield {"service": service}

    app = FastAPIOffline(
        title="streetpool",
        summary="Car and pedestrian boxes from a photo.",
        version=version("streetpool"),
        lifespan=lifespan,
        redoc_url=None,
    )
    for routes in (detect, deepstack, health, demo):
        app.include_router(routes.router)
    app.mount("/demo/static", StaticFiles(directory=demo.STATIC))
    answer_errors(app)
    if origins := settings.cors_origins.replace(",", " ").split():
        allowed = {"allow_methods": ["GET", "POST"], "allow_headers": ["*"]}
        app.add_middleware(CORSMiddleware, allow_origins=origins, **allowed)  # type: ignore[arg-type]
    app.add_middleware(FinishUploads, settings)
    app.add_middleware(Observe, metrics)
    return app


class GracefulServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Let connections that were just accepted send their request: uvicorn would drop them."""
        for listener in self.servers:
            listener.close()
        await asyncio.sleep(GRACE_SECONDS)
        await super().shutdown(sockets)


def serve(settings: Settings) -> None:
    app = create_app(settings, load_detector(settings))
    config = uvicorn.Config(app, settings.host, settings.port, access_log=False, ws="none")
    GracefulServer(config).run()
