"""The job of `streetpool detect`: search or track, write the results, and draw them if asked."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from PIL import Image

from app.cli.batch.footage import Footage, new_tracker, recording, searched
from app.cli.batch.plan import Source
from app.cli.batch.writers import Result, Writer
from app.media.drawing import as_jpeg, draw_boxes
from app.media.overlay import Trails, draw_tracks
from app.media.video import VideoFrame
from models.detections import Detections, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.files import replacing
from models.pictures.sources import read_picture
from models.tracking import Tracks


@dataclass(frozen=True)
class DetectionJob:
    detector: Detector
    threads: int
    options: SearchOptions
    writer: Writer
    draws_labels: bool
    tracks: bool

    def work_on_photo(self, source: Source) -> tuple[Result, bytes | None]:
        picture = read_picture(source.path, self.options.long_side)
        found = self.detector.search(picture, self.options)
        result = Result(source, picture.size_wh, found, [*picture.warnings, *found.warnings], {})
        if not source.copy:
            return result, None
        image = read_picture(source.path).image
        draw_boxes(image, result.detections, labels=self.draws_labels)
        return result, as_jpeg(image)

    def save_photo(self, source: Source, done: tuple[Result, bytes | None]) -> None:
        result, drawing = done
        self.writer.write(result)
        if source.copy and drawing:
            with replacing(source.copy) as scratch:
                scratch.write_bytes(drawing)

    def do_video(self, source: Source, video: Footage, frames: Iterator[VideoFrame]) -> None:
        if not self.writer.takes_video:
            raise InputError("COCO and YOLO labels are for pictures; use --format jsonl for video.")
        look = self._track if self.tracks else self._detect
        with recording(source.copy, video) if source.copy else nullcontext() as add:
            for frame, image, found in look(video, frames, bool(add)):
                position = {"frame": frame.index, "time": round(frame.time, 3)}
                self.writer.write(Result(source, image.size, list(found), found.warnings, position))
                if add:
                    add(frame.time, image)

    def _detect(
        self, video: Footage, frames: Iterator[VideoFrame], draws: bool
    ) -> Iterator[tuple[VideoFrame, Image.Image, Detections]]:
        def search(image: Image.Image) -> Detections:
            return self.detector.search(read_picture(image, self.options.long_side), self.options)

        for frame, image, found in searched(search, video, frames, self.threads):
            if draws:
                draw_boxes(image, found, labels=self.draws_labels)
            yield frame, image, found

    def _track(
        self, video: Footage, frames: Iterator[VideoFrame], draws: bool
    ) -> Iterator[tuple[VideoFrame, Image.Image, Tracks]]:
        tracker, trails = new_tracker(self.detector, self.options), Trails()
        for frame, image, seen in searched(tracker.search, video, frames, self.threads):
            tracks = tracker.update(seen, frame.time)
            if draws:
                trails.draw(image, tracks)
                draw_tracks(image, tracks, labels=self.draws_labels)
            yield frame, image, tracks
