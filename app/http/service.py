"""A request's way from its body to its detections, which every detection route shares."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from app.http.errors import unavailable
from app.http.intake import Intake
from app.http.jobs import JobQueue, PixelBudget
from app.http.observability import Metrics
from app.http.schemas import Options
from app.http.uploads import Upload, parse_upload
from app.scheduler import Scheduler, SchedulerStoppedError
from app.settings import Settings
from models.detections import Detection, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.hardware import usable_cores
from models.pictures.decoding import Picture, decode, open_image
from models.spec import DEFAULT_SIZE

T = TypeVar("T")

GPU_BATCH = 8
# The pixel budget is this many of the largest picture, so that ordinary ones fit beside one.
PIXEL_HEADROOM = 1.25
STOPPED = "The inference worker has stopped; the service needs a restart."


class Service:
    def __init__(self, settings: Settings, detector: Detector, metrics: Metrics) -> None:
        self.settings, self.detector, self.metrics = settings, detector, metrics
        batch = settings.max_batch or detector.backend.max_batch
        self.scheduler = Scheduler(detector.backend, batch)
        self.pixels = PixelBudget(int(PIXEL_HEADROOM * settings.max_pixels))
        self._intake = Intake(settings)
        # Enough threads to decode the next batch while the model runs this one.
        threads = 2 * batch + (settings.threads or usable_cores()) // 2
        self._queue = JobQueue(threads, settings.max_queue, settings.request_timeout)
        metrics.queue_depth.set_function(lambda: self._queue.depth)

    async def answer(self, request: Request, work: Callable[["Job"], T]) -> T:
        """Read the upload, wait for a thread, and there run `work` on it."""
        async with self._intake.body(request) as body:
            self.check_ready()

            def run(abandoned: threading.Event) -> T:
                kind = request.headers.get("content-type", "")
                upload = parse_upload(body, kind, self.settings.max_proposals)
                with ExitStack() as held:
                    return work(Job(self, upload, abandoned, held))

            try:
                return await self._queue.run(request, run)
            except SchedulerStoppedError:
                raise unavailable(STOPPED) from None

    def check_ready(self) -> None:
        if not self.scheduler.alive:
            raise unavailable(STOPPED)

    def check_key(self, offered: Sequence[bytes]) -> None:
        key = self.settings.api_key
        if key and not any(
            secrets.compare_digest(k, key.get_secret_value().encode()) for k in offered
        ):
            detail = "The API key is missing or wrong; send it in X-API-Key or as a bearer token."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    def close(self) -> None:
        self._queue.close()
        self.scheduler.__exit__()


class Job:
    """One upload in its thread. It stops at the next stage or tile once nobody waits for it."""

    def __init__(
        self, service: Service, upload: Upload, abandoned: threading.Event, held: ExitStack
    ) -> None:
        self.upload, self.timing_ms = upload, dict[str, float]()
        self._service, self._abandoned, self._held = service, abandoned, held
        self._has_budget = False

    @property
    def detector(self) -> Detector:
        """The service's detector, with its frames sent through the worker."""
        return self._service.scheduler.attach(self._service.detector, self._abandoned)

    def query(self, options: Options) -> SearchOptions:
        settings = self._service.settings
        size = options.size or min(DEFAULT_SIZE, settings.max_size)
        if size > settings.max_size:
            raise InputError(f"size: the limit is {settings.max_size}, got {size}.")
        search = options.min_score, options.labels, options.max_detections, size, options.tile
        return SearchOptions(*search, self.upload.proposals, settings.max_tiles)

    def decode(self, long_side: int | None = None) -> Picture:
        data, limit = self.upload.image, self._service.settings.max_pixels
        if not self._has_budget:
            width, height = open_image(data, limit).size
            self._held.enter_context(self._service.pixels.hold(width * height))
            self._has_budget = True
        with self.stage("decode"):
            return decode(data, long_side, limit)

    def detect(self, picture: Picture, query: SearchOptions) -> list[Detection]:
        with self.stage("detect"):
            detections = self.detector.search(picture, query)
        for each in detections:
            self._service.metrics.detections.labels(each.label).inc()
        return detections

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._check_wanted()
        with self._service.metrics.stage(name, self.timing_ms):
            yield

    def _check_wanted(self) -> None:
        if self._abandoned.is_set():
            raise ClientDisconnect
