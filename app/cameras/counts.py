"""The rows of a camera's counts, summed from its history when they are asked for."""

import bisect
import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

from app.cameras.events import Span
from app.cameras.history import History
from models.errors import LimitError
from models.tracking import Event, Places, Row, Tally
from models.tracking.tally import DIGITS

DEFAULT_SECONDS = 3600
MOST_ROWS = 100_000
# Finished intervals are given up after this many events, so that a year's need not be held.
EVENTS_HELD = 10_000
TICK = 10**-DIGITS


class Period(NamedTuple):
    """By default it ends now, and starts with the interval an hour ago or the first picture."""

    every: float
    start: float | None = None
    end: float | None = None


class _Gap(NamedTuple):
    time: float
    end: float
    restarted: bool


def count(
    history: History,
    running: Span | None,
    places: Places,
    labels: Sequence[str],
    period: Period,
    now: float,
) -> Iterator[Row]:
    """Yield the rows up to `now`. Of the `running` span, the history may lack the end."""
    end = now if period.end is None else min(period.end, now)
    start = max(end - DEFAULT_SECONDS, 0) if period.start is None else period.start
    origin = _midnight(start)
    if period.start is None:
        beginning = history.beginning() or (running.start if running else end)
        start = max(start - (start - origin) % period.every, beginning)
    start, end = round(start, DIGITS), round(end, DIGITS)
    spans = list(history.spans(start, end))
    if running:
        first, last = round(running.start, DIGITS), round(running.end, DIGITS)
        spans = sorted([*spans, running._replace(start=first, end=last)])
    gaps = list(_gaps(spans, start, end))
    intervals = (end - start) / period.every + 2 * len(gaps)
    if intervals * len(labels) * max(len(places.lines) + len(places.zones), 1) > MOST_ROWS:
        raise LimitError(f"That is over {MOST_ROWS} rows; raise `every`, or ask for less time.")

    def rows() -> Iterator[Row]:
        inside = history.inside(start)
        tally = Tally(places, labels, period.every, start, origin=origin, inside=inside)
        # What happens at a given end belongs to the period that starts there.
        moves = history.moves(start, end if end == period.end else end + TICK / 2)
        merged: Iterable[_Gap | Event] = heapq.merge(gaps, moves, key=attrgetter("time"))
        for index, each in enumerate(merged):
            if isinstance(each, _Gap):
                tally.miss(each.time, each.end, restarted=each.restarted)
            else:
                tally.add([each])
            if isinstance(each, _Gap) or index % EVENTS_HELD == 0:
                yield from tally.rows(each.time - TICK)
        yield from tally.rows(end, last=True)

    for row in rows():
        # A place that was added later has no counts, and not zeros, for the time before.
        span = spans[bisect.bisect(spans, row.start, key=lambda s: s.start) - 1] if spans else None
        was_counted = span and row.place in span.places and row.label in span.labels
        yield row if was_counted else Row(row.start, row.end, row.place, row.label)


def _gaps(spans: Sequence[Span], start: float, end: float) -> Iterator[_Gap]:
    for span in spans:
        if start <= span.start <= end and (start < span.start or span.restarted):
            yield _Gap(start, span.start, span.restarted)
        start = max(start, span.end) if span.start <= end else start
    if start < end:
        yield _Gap(start, end, False)


def _midnight(time: float) -> float:
    day = datetime.fromtimestamp(time, UTC).astimezone()
    return day.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
