"""One camera's thread: look at its newest picture, commit what happened, and then tell of it."""

import itertools
import logging
import math
import sqlite3
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError

from app.cameras.analyst import Analyst
from app.cameras.config import Camera
from app.cameras.counts import Period, count
from app.cameras.decoding import Shot
from app.cameras.events import CameraEvent, Span
from app.cameras.reader import Outage, Reader
from app.cameras.store import Store
from models.detections import parse_labels
from models.detector import Detector
from models.errors import InputError
from models.tracking import Places, Row
from models.tracking.places import Size

log = logging.getLogger(__name__)

# Without events, the time watched is committed this often.
HEARTBEAT = 10.0
# A pause is time without pictures if it is longer than these seconds, and these usual steps.
PAUSE_SECONDS, PAUSE_STEPS = 3.0, 4
RECENT_PICTURES = 20

Happening = tuple[str, str | None, str | None, str | None]


class Watcher:
    """Only `run` changes the attributes, by replacing their values, so any thread may read them.

    Attributes:
        shot: the latest picture, unless the camera is away.
        error: the last one, which stays when the camera is back.
        size_wh, places: those of the latest picture.
        pictures: how many were "searched", and how many were "still".
        totals: the events so far, by kind, place, label and direction.
    """

    def __init__(self, camera: Camera, detector: Detector, store: Store) -> None:
        self.camera, self._detector, self._store = camera, detector, store
        self.labels = tuple(parse_labels(camera.options.labels, detector.classes))
        self.reader = Reader(camera.source, camera.options.fps)
        self.listeners: list[Callable[[list[CameraEvent]], None]] = []
        self.online, self.lag = False, 0.0
        self.shot: Shot | None = None
        self.error: str | None = None
        self.analyst: Analyst | None = None
        self.size_wh: Size | None = None
        self.places = camera.places
        self.pictures = {"searched": 0, "still": 0}
        self.totals = dict.fromkeys(_possible_moves(camera.places, self.labels), 0)
        self._span: Span | None = None
        self._times = deque[float](maxlen=RECENT_PICTURES)
        self._unsaved: list[CameraEvent] = []
        self._saved_at, self._told_lost = -math.inf, False

    @property
    def fps(self) -> float:
        times = tuple(self._times)
        if len(times) < 2:
            return 0
        return (len(times) - 1) / max(times[-1] - times[0], time.time() - times[1], 1e-3)

    @property
    def inside(self) -> dict[tuple[str, str], int]:
        """How many are in each zone, by its name and their label. Nothing while it is not known."""
        analyst, zones = self.analyst, self.camera.places.zones
        if not (self.online and analyst):
            return {}
        keys = itertools.product((zone.name for zone in zones), self.labels)
        return {key: analyst.inside[key] for key in keys}

    def counts(self, period: Period) -> Iterator[Row]:
        now, span = time.time(), self._span
        if span and self.online and not self._is_pause(now - span.end):
            now = span.end  # The moment since the last picture is no outage.
        with self._store.history(self.camera.name) as history:
            yield from count(history, span, self.camera.places, self.labels, period, now)

    def run(self) -> None:
        with self.reader:
            for item in self.reader:
                try:
                    self._take(item)
                except CancelledError:
                    break
                except Exception as error:  # Whatever it was, the next picture may fare better.
                    self._lose(_explain(error), error)
                self._save_if_due()
        self._unsaved += self.analyst.finish() if self.analyst else []
        self.online, self._saved_at = False, -math.inf
        self._save_if_due()

    def _take(self, item: Shot | Outage) -> None:
        if isinstance(item, Outage):
            self.shot = None
            return self._lose(item.error)
        if self._unsaved:  # Until the store works again, nothing more is counted.
            return None
        if self._span and item.time < self._span.end:  # The clock was set back.
            self.analyst = None
        if restarted := self.analyst is None:
            self.shot = item  # Whoever must mend a place needs a picture to draw on.
        analyst = self.analyst or self._begin(item)
        events, searched = analyst.look(item)
        self._extend_span(item.time, restarted)
        if (size_wh := analyst.tracks.size_wh) != self.size_wh or restarted:
            self.size_wh, self.places = size_wh, analyst.counter.places(size_wh)
        self.analyst, self.shot, self.lag = analyst, item, max(time.time() - item.time, 0)
        self.pictures["searched" if searched else "still"] += 1
        if not self.online:
            log.info("Camera %s is online.", self.camera.name)
            self.online, self._told_lost = True, False
            events.insert(0, CameraEvent(self.camera.name, "back", item.time))
        self._unsaved += events

    def _begin(self, shot: Shot) -> Analyst:
        self.size_wh = size_wh = shot.render().size
        return Analyst(self.camera, self._detector, self._places_in(size_wh), size_wh)

    def _places_in(self, size_wh: Size) -> Places:
        """Fit the places to a frame. Their pixels are those of the first frame that they met."""
        camera = self.camera
        if not (first_wh := self._store.frame_size(camera.name, camera.view)):
            camera.places.check_within(first_wh := size_wh)
            self._store.keep_frame_size(camera.name, camera.view, size_wh)
        return camera.places.resized(first_wh, size_wh)

    def _extend_span(self, now: float, restarted: bool) -> None:
        span = self._span
        if span and self.online and not restarted and not self._is_pause(now - span.end):
            self._span = span._replace(end=now)
        else:
            if span:
                self._store.record(self.camera.name, span, [])
            places = self.camera.places.counted
            self._span = Span(now, now, restarted, tuple(p.name for p in places), self.labels)
        self._times.append(now)

    def _is_pause(self, seconds: float) -> bool:
        steps = [b - a for a, b in itertools.pairwise(tuple(self._times))]
        usual = statistics.median(steps) if steps else self.camera.options.timeout
        return seconds > max(PAUSE_SECONDS, PAUSE_STEPS * usual)

    def _lose(self, cause: str, error: Exception | None = None) -> None:
        if not self._told_lost or cause != self.error:
            unexpected = None if isinstance(error, InputError | sqlite3.Error) else error
            log.warning("Camera %s is offline: %s", self.camera.name, cause, exc_info=unexpected)
        if not self._told_lost:
            self._unsaved.append(CameraEvent(self.camera.name, "lost", time.time(), error=cause))
        self.online, self.error, self._told_lost = False, cause, True
        self._times.clear()

    def _save_if_due(self) -> None:
        is_beat = time.monotonic() - self._saved_at > HEARTBEAT
        if not (self._unsaved or is_beat):
            return
        try:
            events = self._store.record(self.camera.name, self._span, self._unsaved)
        except sqlite3.Error as error:
            return self._lose(_explain(error), error)
        self._unsaved, self._saved_at = [], time.monotonic()
        if events:
            totals = Counter(self.totals)
            totals.update((each.kind, each.place, each.label, each.direction) for each in events)
            self.totals = totals
            for listener in self.listeners:
                listener(events)


def _possible_moves(places: Places, labels: Sequence[str]) -> Iterator[Happening]:
    for label, (way, kind) in itertools.product(labels, {"in": "entered", "out": "left"}.items()):
        yield from (("crossed", line.name, label, way) for line in places.lines)
        yield from ((kind, zone.name, label, way) for zone in places.zones)


def _explain(error: Exception) -> str:
    if isinstance(error, sqlite3.Error):
        return f"The database cannot be written: {error}."
    return (
        str(error) if isinstance(error, InputError) else "Watching failed; the log has the cause."
    )
