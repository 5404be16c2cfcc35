"""On which side of a line or a zone's border one track is, and the events of changing sides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from models.tracking.paths import Step
from models.tracking.places import RIM, Line, Size, Zone

# A foot has changed sides once it is this share of its box's size past the border, or has been a
# quarter as far past it for `LINGER` seconds. What stays nearer is jitter.
MARGIN, LINGER = 0.15, 2.0


@dataclass(frozen=True)
class Event:
    """What a track did at a place. It is known a moment after its `time`.

    Attributes:
        direction: "in" for a line's arrow and for entering, and else "out".
        seconds: how long it had stayed, when it left.
    """

    kind: Literal["crossed", "entered", "left"]
    time: float
    place: str
    label: str
    track: int
    direction: Literal["in", "out"]
    seconds: float | None = None


class Visit(ABC):
    """One track's side of one place: 1 is in, -1 is out, and 0 is not known yet."""

    def __init__(self, name: str, label: str, track: int, size_wh: Size) -> None:
        self._who, self._size_wh = (name, label, track), size_wh
        self._side, self._widest_margin = 0, math.inf
        self._last: tuple[Step, float] | None = None
        # Where the foot last met the border, perhaps in jitter, and when it was last near it.
        self._meeting, self._was_near = Step(0, 0, 0, 0), 0.0

    def move(self, step: Step) -> Iterator[Event]:
        depth = self.depth(step)
        if self._last is None:
            self._meeting, self._was_near = step, step.time
        elif (depth > 0) != (self._last[1] > 0):
            last, last_depth = self._last
            self._meeting = last.towards(step, last_depth / (last_depth - depth))
            self._was_near = self._meeting.time
        self._last = step, depth

        side, margin = 1 if depth > 0 else -1, min(MARGIN * step.size, self._widest_margin)
        if abs(depth) < margin / 4:
            self._was_near = step.time
        elif side != self._side:
            can_go_no_further = step.y >= self._size_wh[1] - RIM
            if abs(depth) >= margin or can_go_no_further or step.time - self._was_near >= LINGER:
                yield from self.change(side, max(self._meeting.time, self._was_near - LINGER))
                self._side = side

    @abstractmethod
    def depth(self, step: Step) -> float: ...

    @abstractmethod
    def change(self, side: int, time: float) -> Iterator[Event]: ...


class LineVisit(Visit):
    def __init__(self, line: Line, label: str, track: int, size_wh: Size) -> None:
        super().__init__(line.name, label, track, size_wh)
        self._line = line

    def depth(self, step: Step) -> float:
        return self._line.depth(step.point)

    def change(self, side: int, time: float) -> Iterator[Event]:
        if self._side and self._line.spans(self._meeting.point):
            yield Event("crossed", time, *self._who, "in" if side > 0 else "out")


class ZoneVisit(Visit):
    def __init__(self, zone: Zone, label: str, track: int, size_wh: Size) -> None:
        super().__init__(zone.name, label, track, size_wh)
        self._zone, self._widest_margin = zone, zone.thickness / 4
        self.entry: Event | None = None

    def depth(self, step: Step) -> float:
        return self._zone.depth(step.point, self._size_wh)

    def change(self, side: int, time: float) -> Iterator[Event]:
        if side > 0:
            self.entry = Event("entered", time, *self._who, "in")
            yield self.entry
        elif self.entry:
            seconds, self.entry = time - self.entry.time, None
            yield Event("left", time, *self._who, "out", seconds)
