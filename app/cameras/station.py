"""All of a configuration's cameras, with their store and their publishers."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from prometheus_client import CollectorRegistry

from app.cameras.config import Camera, Config, naming
from app.cameras.publishers.feed import Feed
from app.cameras.publishers.metrics import CameraMetrics
from app.cameras.publishers.mqtt import Publisher
from app.cameras.store import Store
from app.cameras.watcher import Watcher
from app.media.video import Video
from app.scheduler import Scheduler
from models.detections import parse_labels
from models.detector import Detector
from models.errors import InputError

log = logging.getLogger(__name__)

FORGET_EVERY = 3600


class Station:
    """Making one raises an `InputError` for any mistake that shows before a camera answers."""

    def __init__(self, config: Config, detector: Detector) -> None:
        self._config, self._detector = config, detector
        self.watchers: dict[str, Watcher] = {}
        self.registry = CollectorRegistry()
        self.registry.register(CameraMetrics(self.watchers.values()))
        for camera in config.cameras:
            with naming(f"cameras.{camera.name}.labels"):
                parse_labels(camera.options.labels, detector.classes)
            if isinstance(camera.source.location, Path):
                _check_clip(camera)
        with naming("database"):
            self._store = Store(config.database)
        self.feed = Feed(self._store)

    @contextmanager
    def running(self, scheduler: Scheduler) -> Iterator[None]:
        """Watch the cameras. Each has its own turn at the model, as all requests have together."""
        stopping, threads = threading.Event(), list[threading.Thread]()
        with closing(self._store), ExitStack() as publishers:
            for camera in self._config.cameras:
                detector = scheduler.attach(
                    self._detector, stopping, source=f"camera {camera.name}"
                )
                watcher = self.watchers[camera.name] = Watcher(camera, detector, self._store)
                if mqtt := self._config.mqtt:
                    watcher.listeners.append(publishers.enter_context(Publisher(mqtt, watcher)))
                watcher.listeners.append(self.feed.announce)
                threads.append(threading.Thread(target=watcher.run, name="watcher", daemon=True))
            threads.append(threading.Thread(target=self._forget, args=[stopping], daemon=True))
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                stopping.set()
                for watcher in self.watchers.values():
                    watcher.reader.stop()
                for thread in threads:
                    thread.join()

    def _forget(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._store.forget(time.time() - self._config.keep_days * 86400)
            except sqlite3.Error as error:
                log.warning("Old events cannot be deleted: %s.", error)
            stopping.wait(FORGET_EVERY)


def _check_clip(camera: Camera) -> None:
    with naming(f"cameras.{camera.name}.url"), camera.source.open() as container:
        if not (frame := next(iter(Video(container)), None)):
            raise InputError("The video has no frame that can be read.")
        size_wh = frame.render().size
    with naming(f"cameras.{camera.name}"):
        camera.places.check_within(size_wh)
