"""From tracks to events: who crossed a line, and who entered or left a zone."""

import math
from collections.abc import Iterable, Iterator

from models.tracking.paths import Path, Step
from models.tracking.places import Places, Size, foot, resized
from models.tracking.tracks import Sighting, Tracks
from models.tracking.visits import LINGER, MARGIN, Event, LineVisit, Visit, ZoneVisit

# A stride is followed in at most this many parts, so that a zone between two frames is not missed.
MOST_PARTS = 32


class Counter:
    """Reports the events of one camera's tracks.

    The places are in pixels of the first frame. If the frames change size, the places follow.

    Attributes:
        settled: every event from before this time has been reported.
    """

    def __init__(self, places: Places) -> None:
        self.settled = -math.inf
        self._places = places
        self._first_wh: Size | None = None
        self._walkers: dict[int, _Walker] = {}

    def update(self, tracks: Tracks) -> list[Event]:
        """Take a frame's tracks. At the first, an `InputError` names a place that lies outside."""
        if self._first_wh is None:
            self._places.check_within(tracks.size_wh)
            self._first_wh = tracks.size_wh
        events: list[Event] = []
        for each in tracks.confirmed:
            if each.track not in self._walkers:
                self._walkers[each.track] = _Walker(self._places, each, self._first_wh)
            events += self._walkers[each.track].add(each)
        for track in tracks.ended:
            if walker := self._walkers.pop(track, None):
                events += walker.finish(gone=True)
        walked = (walker.path.settled for walker in self._walkers.values())
        self.settled = min([tracks.settled, *walked]) - 2 * LINGER
        return sorted(events, key=lambda event: event.time)

    def finish(self) -> list[Event]:
        """Report what the video's last frames showed. Whoever is in a zone then has not left."""
        events = [event for each in self._walkers.values() for event in each.finish(gone=False)]
        self._walkers.clear()
        return sorted(events, key=lambda event: event.time)

    def inside(self) -> list[Event]:
        """Return the `entered` event of everyone who is in a zone now."""
        visits = (visit for walker in self._walkers.values() for visit in walker.visits)
        return [each.entry for each in visits if isinstance(each, ZoneVisit) and each.entry]

    def places(self, size_wh: Size) -> Places:
        """Return the places as they lie in a frame of this size."""
        return self._places.resized(self._first_wh or size_wh, size_wh)


class _Walker:
    """Takes one track's path past every place."""

    def __init__(self, places: Places, first: Sighting, size_wh: Size) -> None:
        self.path, self._size_wh = Path(), size_wh
        self.visits: list[Visit] = [
            *(LineVisit(line, first.label, first.track, size_wh) for line in places.lines),
            *(ZoneVisit(zone, first.label, first.track, size_wh) for zone in places.zones),
        ]
        self._last: Step | None = None

    def add(self, sighting: Sighting) -> Iterator[Event]:
        x1, y1, x2, y2 = box = resized(sighting.box, sighting.size_wh, self._size_wh)
        size = math.sqrt((x2 - x1) * (y2 - y1))
        return self._walk(self.path.add(Step(sighting.time, *foot(box, self._size_wh), size)))

    def finish(self, gone: bool) -> Iterator[Event]:
        yield from self._walk(self.path.finish())
        for visit in self.visits if gone else ():
            if isinstance(visit, ZoneVisit) and visit.entry:
                yield from visit.change(-1, self.path.settled)

    def _walk(self, steps: Iterable[Step]) -> Iterator[Event]:
        for step in steps:
            last, self._last = self._last or step, step
            stride = math.dist(last.point, step.point) / max(MARGIN * step.size, 1)
            parts = min(int(stride) + 1, MOST_PARTS)
            for part in range(1, parts + 1):
                between = last.towards(step, part / parts)
                for visit in self.visits:
                    yield from visit.move(between)
