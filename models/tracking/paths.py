"""The path of a track's foot, with flickers taken out by a running median.

A median leaves steady motion as it is, so a path neither lags nor cuts a crossing short.
"""

import math
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

# The median reaches this many seconds each way, and at least one sighting.
REACH = 0.25
# This bounds the memory of a path whose clock stands still.
MOST_WAITING = 64


class Step(NamedTuple):
    """Where a foot is at a time, and the side of a square as large as its box."""

    time: float
    x: float
    y: float
    size: float

    @property
    def point(self) -> tuple[float, float]:
        return self.x, self.y

    def towards(self, other: "Step", share: float) -> "Step":
        return Step(*(a + share * (b - a) for a, b in zip(self, other, strict=True)))


class Path:
    """Takes a track's steps, and gives each one back smoothed once it has those that follow."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._given = 0

    @property
    def settled(self) -> float:
        """The time up to which the path has been given."""
        return self._steps[max(self._given - 1, 0)].time

    def add(self, step: Step) -> Iterator[Step]:
        steps = self._steps
        steps.append(step)
        while len(steps) > 2 and (waiting := len(steps) - self._given) > 1:
            if step.time - steps[self._given].time < REACH and waiting < MOST_WAITING:
                break
            yield self._next()
        spent = max(self._given - MOST_WAITING, 0)
        del steps[:spent]
        self._given -= spent

    def finish(self) -> Iterator[Step]:
        while self._given < len(self._steps):
            yield self._next()

    def _next(self) -> Step:
        steps, index = self._steps, self._given
        step, room = steps[index], min(index, len(steps) - 1 - index)
        self._given += 1
        if len(steps) < 3:
            return step
        if room:
            reach = 1
            while reach < room and steps[index + reach + 1].time - step.time <= REACH:
                reach += 1
            window = steps[index - reach : index + reach + 1]
        else:  # Tukey's rule for an end: it may go as far as its neighbours were heading.
            near, far = (steps[-2], steps[-3]) if index else (steps[1], steps[2])
            ahead = 2 * (step.time - near.time) / (far.time - near.time or math.inf)
            window = [step, near, near.towards(far, ahead)]
        _, *columns = zip(*window, strict=True)
        return Step(step.time, *map(median, columns))
