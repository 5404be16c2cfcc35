"""A request's way from its body to its detections, which every detection route shares."""

import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic

from fastapi import Request
from starlette.requests import ClientDisconnect
from typing_extensions import TypeVar

from app.http.errors import unavailable
from app.http.intake import Intake
from app.http.jobs import JobQueue, Lane
from app.http.observability import Metrics
from app.http.schemas import BaseOptions, Options
from app.http.uploads import Upload, parse_upload
from app.scheduler import Scheduler, SchedulerStoppedError
from app.settings import Settings
from models.detections import Detections, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.hardware import usable_cores
from models.pictures.decoding import Picture, decode, open_image

if TYPE_CHECKING:
    from app.cameras.station import Station

T = TypeVar("T")
OptionsT = TypeVar("OptionsT", bound=BaseOptions, default=Options)

# A job is light up to a phone's photo, of which the model sees at most a full HD frame's pixels.
LIGHT_BODY, LIGHT_SHARE_OF_PIXELS, LIGHT_PIXELS_SEEN = 8 * 2**20, 1 / 8, 1920 * 1088
STOPPED = "The model has stopped working; the service needs a restart."


class Service:
    """Light and heavy jobs each have their own threads and memory, and take turns at the model."""

    def __init__(
        self,
        settings: Settings,
        detector: Detector,
        scheduler: Scheduler,
        metrics: Metrics,
        station: "Station | None",
    ) -> None:
        self.settings, self.detector, self.station = settings, detector, station
        self.scheduler, self.metrics = scheduler, metrics
        self._intake = Intake(settings)
        self._queue = JobQueue(settings.max_queue, settings.request_timeout)
        metrics.queue_depth.set_function(lambda: self._queue.depth)
        # Enough threads to decode the next batches while the model runs these.
        threads = 2 * scheduler.streams * scheduler.max_batch
        threads += (settings.threads or usable_cores()) // 2
        self._light_pixels = int(LIGHT_SHARE_OF_PIXELS * settings.max_pixels)
        self._light = Lane("light", threads, 2 * self._light_pixels)
        self._heavy = Lane("heavy", threads, settings.max_pixels)

    async def answer(
        self,
        request: Request,
        work: Callable[["Job[Any]"], T],
        options: type[BaseOptions] = Options,
        key_in_form: bool = False,
    ) -> T:
        """Read the upload and its `options`, wait for a thread, and there run `work` on them."""

        def unpack(abandoned: threading.Event) -> Job[BaseOptions]:
            kind = request.headers.get("content-type", "")
            upload = parse_upload(bytes(body), kind, self.settings.max_proposals)
            body.clear()
            given = options.read([*request.query_params.multi_items(), *upload.fields])
            return Job(self, upload, given, abandoned)

        async def start(abandoned: threading.Event) -> T:
            lane = self._light if len(body) <= LIGHT_BODY else self._heavy
            job = await lane.run(lambda: unpack(abandoned))
            return await self._lane_for(job).run(lambda: work(job), job.pixels)

        async with self._intake.body(request, key_in_form) as body:
            return await self._run(request, start)

    async def compute(self, request: Request, work: Callable[[Detector], T], *, heavy: bool) -> T:
        """As `answer`, for a request that brings no picture."""

        async def start(abandoned: threading.Event) -> T:
            detector = self.scheduler.attach(self.detector, abandoned, source="http")
            return await (self._heavy if heavy else self._light).run(lambda: work(detector))

        async with self._intake.body(request):
            return await self._run(request, start)

    def check_ready(self) -> None:
        if not self.scheduler.alive:
            raise unavailable(STOPPED)

    def close(self) -> None:
        self._light.close()
        self._heavy.close()

    async def _run(self, request: Request, start: Callable[[threading.Event], Awaitable[T]]) -> T:
        self.check_ready()
        try:
            return await self._queue.run(request, start)
        except SchedulerStoppedError:
            raise unavailable(STOPPED) from None

    def _lane_for(self, job: "Job[Any]") -> Lane:
        query = job.query(job.options)
        seen = max(query.size**2, job.pixels if query.tile else 0)
        light = job.pixels <= self._light_pixels and seen <= LIGHT_PIXELS_SEEN
        return self._light if light else self._heavy


class Job(Generic[OptionsT]):
    """One upload in its thread. It stops at the next stage or tile once nobody waits for it."""

    def __init__(
        self, service: Service, upload: Upload, options: OptionsT, abandoned: threading.Event
    ) -> None:
        self.upload, self.options, self.timing_ms = upload, options, dict[str, float]()
        self.detector = service.scheduler.attach(service.detector, abandoned, source="http")
        self._settings, self._metrics = service.settings, service.metrics
        self._abandoned = abandoned
        self._stored_wh = open_image(upload.image, service.settings.max_pixels).size
        self.pixels = self._stored_wh[0] * self._stored_wh[1]

    def query(self, options: BaseOptions) -> SearchOptions:
        query = options.search(self._stored_wh, self.upload.proposals, self._settings)
        if query.size > self._settings.max_size:
            raise InputError(f"size: the limit is {self._settings.max_size}, got {query.size}.")
        return self.detector.resolve(query)

    def decode(self, long_side: int | None = None) -> Picture:
        with self.stage("decode"):
            return decode(self.upload.image, long_side, self._settings.max_pixels)

    def detect(self, picture: Picture, query: SearchOptions) -> Detections:
        """Return the detections, with the picture's warnings among their own."""
        with self.stage("detect"):
            detections = self.detector.search(picture, query)
        for label in detections.labels:
            self._metrics.detections.labels(label).inc()
        return replace(detections, warnings=picture.warnings + detections.warnings)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if self._abandoned.is_set():
            raise ClientDisconnect
        with self._metrics.stage(name, self.timing_ms):
            yield
