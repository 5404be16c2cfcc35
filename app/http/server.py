"""Putting the service together, starting it and stopping it."""

import asyncio
import logging
import mimetypes
import socket
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, nullcontext
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from PIL import Image

from app.http.connections import Connection
from app.http.errors import answer_errors
from app.http.intake import FinishUploads
from app.http.observability import Metrics, Observe
from app.http.privacy import GuardCameras, is_loopback
from app.http.routes import cameras, deepstack, demo, detect, health
from app.http.service import Service
from app.scheduler import Scheduler
from app.settings import Settings
from models.detector import Detector
from models.errors import InputError
from pooling.kernels.cpu.elsewhere import compiling_elsewhere

if TYPE_CHECKING:
    from app.cameras.station import Station

log = logging.getLogger(__name__)

# Only the commonest shape: each costs some 50 MB, and most services only ever meet one or two.
WARM_SIZE = 640, 480
GRACE_SECONDS = 0.3
# Windows takes these from its registry, and a browser refuses a module that comes as text/plain.
PAGE_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def load_detector(settings: Settings) -> Detector:
    """Load the model and run it, so that no request waits for its kernels."""
    detector = Detector.load(
        settings.model,
        device=settings.device,
        runtime=settings.runtime,
        threads=settings.threads,
        detr=settings.detr,
    )
    # A blank picture has no proposals of its own, and the head would not run.
    with compiling_elsewhere():
        detector(Image.new("RGB", WARM_SIZE), proposals=[(8, 8, 99, 99)])
    log.info("Model %s runs on %s in %s.", detector.name, detector.device, detector.runtime)
    return detector


def read_cameras(settings: Settings) -> "Callable[[Detector], Station] | None":
    """Check the cameras' configuration. A service with none is spared the memory of FFmpeg."""
    if not settings.cameras:
        return None
    from app.cameras.config import load_config
    from app.cameras.station import Station

    config = load_config(settings.cameras)
    if not (settings.api_key or is_loopback(settings.host)):
        raise InputError(
            f"with cameras, --host {settings.host} needs an API key, or anyone who can reach this "
            "machine would see their pictures; set STREETPOOL_API_KEY"
        )
    return partial(Station, config)


def _configure_pillow(settings: Settings) -> None:
    # Our limit speaks first; Pillow's, at twice this, guards what is read with a header.
    Image.MAX_IMAGE_PIXELS = settings.max_pixels
    warnings.filterwarnings("ignore", module="PIL")
    # glibc gives back only blocks over 32 MB. Smaller ones would stay with each decoding thread.
    Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]


def create_app(settings: Settings, detector: Detector | None = None) -> FastAPI:
    """Return the application. Without a detector, it loads the settings' own.

    Raises:
        InputError: the model, the cameras' configuration or their database cannot be used.
    """
    metrics, make_station = Metrics(), read_cameras(settings)
    served = detector or load_detector(settings)
    station = make_station(served) if make_station else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Service]]:
        _configure_pillow(settings)
        with (
            Scheduler(served.backend, settings.max_batch) as scheduler,
            station.running(scheduler) if station else nullcontext(),
            closing(Service(settings, served, scheduler, metrics, station)) as service,
        ):
            yield {"service": service}

    app = FastAPIOffline(
        title="streetpool",
        summary="Car and pedestrian boxes from a photo.",
        version=version("streetpool"),
        lifespan=lifespan,
        redoc_url=None,
    )
    for routes in (detect, deepstack, cameras, health, demo):
        app.include_router(routes.router)
    for suffix, kind in PAGE_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app.mount("/demo/static", StaticFiles(directory=demo.STATIC))
    answer_errors(app)
    if origins := settings.cors_origins.replace(",", " ").split():
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["X-Warning"],
        )
    if station:
        app.add_middleware(GuardCameras, settings)
    app.add_middleware(FinishUploads, settings)
    app.add_middleware(Observe, metrics)
    return app


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, detector: Detector | None = None) -> None:
        config = uvicorn.Config(
            create_app(settings, detector),
            settings.host,
            settings.port,
            http=Connection,
            ws="none",
            access_log=False,
            timeout_graceful_shutdown=settings.shutdown_timeout,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Let connections that were just accepted send their request: uvicorn would drop them."""
        for listener in self.servers:
            listener.close()
        await asyncio.sleep(GRACE_SECONDS)
        await super().shutdown(sockets)


def serve(settings: Settings) -> None:
    Server(settings).run()
