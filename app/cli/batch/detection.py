"""The job of `streetpool detect`: search, write the results, and draw them if asked."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from PIL import Image

from app.cli.batch.plan import Source
from app.cli.batch.writers import Result, Writer
from app.media.drawing import as_jpeg, draw_boxes
from app.media.pipeline import in_order
from app.media.video import Video, VideoFrame, record
from models.detections import SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.files import replacing
from models.pictures.decoding import Picture
from models.pictures.sources import read_picture


@dataclass(frozen=True)
class DetectionJob:
    detector: Detector
    threads: int
    options: SearchOptions
    writer: Writer
    draws_labels: bool

    def work_on_photo(self, source: Source) -> tuple[Result, bytes | None]:
        result = self._search(source, read_picture(source.path, self.options.long_side))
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

    def do_video(self, source: Source, video: Video, frames: Iterator[VideoFrame]) -> None:
        if not self.writer.takes_video:
            raise InputError("COCO and YOLO labels are for pictures; use --format jsonl for video.")

        def search(frame: VideoFrame) -> tuple[VideoFrame, Image.Image, Result]:
            image = frame.render()
            picture = read_picture(image, self.options.long_side)
            position = {"frame": frame.index, "time": round(frame.time, 3)}
            return frame, image, self._search(source, picture, **position)

        with record(source.copy, video.rate, video) if source.copy else nullcontext() as add:
            for frame, image, result in in_order(search, frames, self.threads):
                self.writer.write(result)
                if add:
                    draw_boxes(image, result.detections, labels=self.draws_labels)
                    add(frame.time, image)

    def _search(self, source: Source, picture: Picture, **position: float) -> Result:
        detections = self.detector.search(picture, self.options)
        warnings = [*picture.warnings, *detections.warnings]
        return Result(source, picture.size_wh, detections, warnings, position)
