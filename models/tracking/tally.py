"""Events summed over intervals: the rows of the CSV."""

import csv
import io
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from models.errors import InputError
from models.tracking.places import Places
from models.tracking.visits import Event

COLUMNS = ("start", "end", "place", "label", "in", "out", "most", "mean_seconds")
SHORTEST_INTERVAL = 0.1
# Times are kept to the millisecond.
DIGITS = 3


class Row(NamedTuple):
    """The counts are None for time without pictures, and the last two also for a line."""

    start: float
    end: float
    place: str
    label: str
    ins: int | None = None
    outs: int | None = None
    most: int | None = None
    mean_seconds: float | None = None

    def as_dict(self, stamp: Callable[[float], object] = float) -> dict[str, object]:
        """Return the values by their columns' names, with times as `stamp` writes them."""
        return dict(zip(COLUMNS, (stamp(self.start), stamp(self.end), *self[2:]), strict=True))


class Tally:
    """Sums events into a row for every interval, place and label. It keeps only what is to come.

    Args:
        every: the intervals' seconds. They end at `origin` plus its multiples.
        start: where the first one starts.
        inside: how many are in each zone at `start`, by its name and their label.
    """

    def __init__(
        self,
        places: Places,
        labels: Sequence[str],
        every: float,
        start: float = 0,
        *,
        origin: float = 0,
        inside: Mapping[tuple[str, str], int] | None = None,
    ) -> None:
        check_interval(every)
        self._keys = [(p.name, label) for p in places.counted for label in labels]
        self._zones = {zone.name for zone in places.zones}
        self._every, self._origin, self._start = every, origin, round(start, DIGITS)
        self._inside = Counter(inside)
        self._events: list[Event] = []
        self._gaps: list[tuple[float, float, bool]] = []

    def add(self, events: Iterable[Event]) -> None:
        self._events += events

    def miss(self, start: float, end: float, *, restarted: bool = False) -> None:
        """Mark time without pictures. An interval is split there, and that part has no counts.

        Args:
            restarted: a new `Counter` took over, to which everyone in a zone enters again.
        """
        self._gaps.append((round(start, DIGITS), round(end, DIGITS), restarted))

    def rows(self, until: float, *, last: bool = False) -> Iterator[Row]:
        """Give up the intervals that end by `until`, and with `last` the running one too."""
        # Latest first, to pop. Of two at one moment, whoever leaves makes room for the other.
        self._events.sort(key=lambda event: (event.time, event.kind != "left"), reverse=True)
        until = round(until, DIGITS)
        while (start := self._start) < until:
            end = self._next_cut()
            if end > until and not last:
                return
            end = self._start = min(end, until)
            if any(a <= start < b for a, b, _ in self._gaps):
                yield from (Row(start, end, *key) for key in self._keys)
            else:
                # What happened in the last picture before a gap belongs before it.
                closed = (last and end == until) or any(a == end for a, _, _ in self._gaps)
                yield from self._sum(start, end, closed)
            if any(restarted and b <= end for _, b, restarted in self._gaps):
                self._inside.clear()
            self._gaps = [gap for gap in self._gaps if gap[1] > end]

    def _next_cut(self) -> float:
        passed = math.floor((self._start - self._origin) / self._every)
        ends = [round(self._origin + (passed + n) * self._every, DIGITS) for n in (1, 2)]
        edges = (edge for gap in self._gaps for edge in gap[:2])
        return min(cut for cut in itertools.chain(ends, edges) if cut > self._start)

    def _sum(self, start: float, end: float, closed: bool) -> Iterator[Row]:
        most, moves = self._inside.copy(), Counter[tuple[str, str, str]]()
        stays = defaultdict[tuple[str, str], list[float]](list)
        while self._events and round(self._events[-1].time, DIGITS) < end + closed / 10**DIGITS / 2:
            event = self._events.pop()
            key = event.place, event.label
            moves[*key, event.direction] += 1
            self._inside[key] += {"entered": 1, "left": -1, "crossed": 0}[event.kind]
            most[key] = max(most[key], self._inside[key])
            if event.seconds is not None:
                stays[key].append(event.seconds)
        for key in self._keys:
            mean = round(fmean(stays[key]), 1) if stays[key] else None
            highest = most[key] if key[0] in self._zones else None
            yield Row(start, end, *key, moves[*key, "in"], moves[*key, "out"], highest, mean)


def check_interval(every: float) -> None:
    if not SHORTEST_INTERVAL <= every < math.inf:
        raise InputError(f"every must be at least {SHORTEST_INTERVAL} seconds, got {every:g}")


def as_csv(
    rows: Iterable[Row], stamp: Callable[[float], object] = float, *, header: bool = True
) -> str:
    """Write rows as CSV, with times as `stamp` writes them."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    if header:
        writer.writeheader()
    for row in rows:
        safe = row._replace(place=_as_text(row.place), label=_as_text(row.label))
        writer.writerow(safe.as_dict(stamp))
    return text.getvalue()


def _as_text(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula, also where it splits cells at `;`."""
    cells = name.split(";")
    return ";".join("'" * each.lstrip(' "').startswith(tuple("=+-@")) + each for each in cells)
