"""From one camera's pictures to its tracks and events, with as few searches as will do."""

import collections
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from app.cameras.config import Camera
from app.cameras.decoding import Shot
from app.cameras.events import CameraEvent
from app.cameras.stillness import Stillness
from models.detector import Detector
from models.tracking import Counter, Event, Observation, Places, Tracker, Tracks
from models.tracking.places import Size

# In a still scene, the seconds between updates of the tracks, and between searches.
STILL_UPDATE, STILL_SEARCH = 1.0, 30.0


class Analyst:
    """The `places` are in pixels of the first picture, whose size is `size_wh`.

    Attributes:
        tracks: those of the latest picture.
        inside: how many are in each zone, by its name and their label.
    """

    def __init__(self, camera: Camera, detector: Detector, places: Places, size_wh: Size) -> None:
        self._name, options = camera.name, camera.options
        self._max_stay = options.max_stay
        self._tracker = Tracker(
            detector,
            places=places,
            min_score=options.min_score,
            labels=options.labels,
            size=options.size,
            tile=options.tile,
        )
        self.counter = Counter(places)
        seen = max(size_wh) if options.tile else options.size
        self._stillness = Stillness(size_wh, seen, places.ignore)
        self._observation: Observation | None = None
        self._searched_at, self._frame_wh, self._is_unsure = -math.inf, (0, 0), False
        self._overstayed: set[Event] = set()
        self.tracks = Tracks(-math.inf, size_wh, (), (), (), -math.inf)
        self.inside = collections.Counter[tuple[str, str]]()

    def look(self, shot: Shot) -> tuple[list[CameraEvent], bool]:
        """Return what has happened, and whether the model had to run."""
        searches = self._must_search(shot)
        if searches or self._observation is None:
            self._observation = self._tracker.search(shot.render())
            self._searched_at, self._frame_wh = shot.time, (shot.frame.width, shot.frame.height)
        elif shot.time - self.tracks.time < STILL_UPDATE:
            return [], False
        before, self.tracks = self.tracks, self._tracker.update(self._observation, shot.time)
        # A single miss, or a single false box, must not stand for as long as the scene is still.
        self._is_unsure = {each.track for each in before} != {each.track for each in self.tracks}
        events = self._reported(self.counter.update(self.tracks))
        entries = self.counter.inside()
        self.inside = collections.Counter((each.place, each.label) for each in entries)
        return [*events, *self._overstays(entries, shot.time)], searches

    def finish(self) -> list[CameraEvent]:
        return self._reported(self.counter.finish())

    def _must_search(self, shot: Shot) -> bool:
        return (
            self._stillness.has_changed(shot)
            or self._is_unsure
            or shot.time - self._searched_at > STILL_SEARCH
            or (shot.frame.width, shot.frame.height) != self._frame_wh
        )

    def _reported(self, events: Iterable[Event]) -> list[CameraEvent]:
        return [CameraEvent(self._name, **asdict(each)) for each in events]

    def _overstays(self, entries: list[Event], now: float) -> Iterator[CameraEvent]:
        self._overstayed.intersection_update(entries)
        # A hidden track may already have left.
        visible = {each.track for each in self.tracks}
        for entry in entries:
            seconds = now - entry.time
            is_due = seconds > self._max_stay.get(entry.place, math.inf) and entry.track in visible
            if is_due and entry not in self._overstayed:
                self._overstayed.add(entry)
                who = entry.place, entry.label, entry.track
                yield CameraEvent(self._name, "stayed", now, *who, seconds=seconds)
