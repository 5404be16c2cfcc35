"""The job of `streetpool count`: track, count at the places, and draw it all if asked."""

from collections import Counter as Multiset
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from app.cli.batch.footage import Footage, new_tracker, recording, searched
from app.cli.batch.plan import Source
from app.cli.batch.report import Report
from app.cli.batch.sheet import Sheet
from app.media.overlay import Trails, draw_places, draw_tracks
from app.media.video import Video, VideoFrame
from models.detections import SearchOptions
from models.detector import Detector
from models.tracking import Counter, Places


@dataclass(frozen=True)
class CountingJob:
    detector: Detector
    threads: int
    options: SearchOptions
    places: Places
    every: float
    out: Path | None
    chart: Path | None

    def do_video(self, source: Source, video: Footage, frames: Iterator[VideoFrame]) -> None:
        tracker = new_tracker(self.detector, self.options, self.places)
        counter, trails, totals = Counter(self.places), Trails(), Multiset[tuple[str, str]]()
        sheet: Sheet | None = None
        read_until = 0.0
        with ExitStack() as outputs:
            add = outputs.enter_context(recording(source.copy, video)) if source.copy else None
            report = outputs.enter_context(closing(Report(self.out)))
            try:
                for frame, image, seen in searched(tracker.search, video, frames, self.threads):
                    tracks = tracker.update(seen, frame.time)
                    events = counter.update(tracks)
                    sheet = sheet or Sheet(
                        video, self.places, tracker.labels, self.every, report, self.chart
                    )
                    sheet.add(frame.time, events, counter.settled)
                    report.warn(source, tracks.warnings)
                    if add:
                        totals.update((event.place, event.direction) for event in events)
                        trails.draw(image, tracks)
                        draw_tracks(image, tracks)
                        draw_places(image, counter.places(image.size), totals)
                        add(frame.time, image)
                if isinstance(video, Video):
                    read_until = float(video.clock.due)
            finally:  # However the run ends, what it has counted is kept.
                if sheet:
                    sheet.finish(counter.finish(), read_until)
