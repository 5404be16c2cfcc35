"""The CSV and the chart of one run of `count`. A row is written as soon as it is final."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from app.cli.batch.footage import Feed, Footage
from app.cli.batch.report import Report
from app.media.chart import Chart
from models.files import replacing
from models.tracking import Event, Places, Row, Tally, as_csv

# A camera that is silent for this many seconds, beyond its frames' period, has left a gap.
SILENCE = 5


class Sheet:
    """Takes times in seconds after the first frame. A camera's are written by the local clock."""

    def __init__(
        self,
        video: Footage,
        places: Places,
        labels: Sequence[str],
        every: float,
        report: Report,
        chart: Path | None,
    ) -> None:
        self._feed = video if isinstance(video, Feed) else None
        self._zero = self._latest = self._feed.start if self._feed else 0
        self._period, self._every = float(1 / video.rate), every
        midnight = datetime.fromtimestamp(self._zero).replace(hour=0, minute=0, second=0)
        origin = math.floor(midnight.timestamp()) if self._feed else 0
        self._tally = Tally(places, labels, every, math.floor(self._zero), origin=origin)
        self._report, self._chart, self._chart_path = report, Chart(every, origin), chart
        report.add(as_csv([]))

    def add(self, time: float, events: Iterable[Event], settled: float) -> None:
        """Take a frame's events. All that are still to come are from `settled` or later."""
        if self._feed:
            self._mark_gap(math.floor(self._zero + time), self._feed.is_back)
        self._latest = self._zero + time
        self._take(events)
        if rows := list(self._tally.rows(self._zero + settled)):
            self._write(rows, draws=bool(self._feed))

    def finish(self, events: Iterable[Event], read_until: float) -> None:
        """Write the last rows, which reach over any frames that were read and skipped."""
        end = max(self._latest + self._period, read_until)
        if self._feed:
            now = math.floor(self._zero + self._feed.now())
            end = now if self._mark_gap(now, False) else math.floor(self._latest) + 1
        self._take(events)
        self._write(list(self._tally.rows(end, last=True)), draws=True)

    def _mark_gap(self, end: int, was_lost: bool) -> bool:
        start = math.floor(self._latest) + 1
        if is_gap := end - start > (0 if was_lost else SILENCE + self._period):
            self._tally.miss(start, end)
        return is_gap

    def _take(self, events: Iterable[Event]) -> None:
        self._tally.add(replace(event, time=self._zero + event.time) for event in events)

    def _write(self, rows: list[Row], draws: bool) -> None:
        self._report.add(as_csv(rows, self._stamp, header=False))
        self._chart.add(rows)
        if draws and self._chart_path:
            with replacing(self._chart_path) as scratch:
                scratch.write_bytes(self._chart.svg(self._stamp if self._feed else "{:g} s".format))

    def _stamp(self, time: float) -> object:
        if not self._feed:
            return float(time)
        precision = "milliseconds" if self._every % 1 else "seconds"
        return datetime.fromtimestamp(time).astimezone().isoformat(timespec=precision)
