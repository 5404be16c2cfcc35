"""The job of `streetpool blur`. A pixel is written only after its objects have been hidden."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from app.cli.batch.footage import Footage, recording
from app.cli.batch.plan import Source
from app.cli.batch.progress import tell
from app.media.drawing import as_jpeg
from app.media.pipeline import in_order
from app.media.privacy import HidingOptions, held, hide
from app.media.video import VideoFrame
from models.detections import Detection
from models.detector import Detector
from models.files import replacing
from models.pictures.decoding import Picture
from models.pictures.sources import read_picture


@dataclass(frozen=True)
class BlurringJob:
    detector: Detector
    threads: int
    options_for: Callable[[tuple[int, int]], HidingOptions]

    def work_on_photo(self, source: Source) -> tuple[bytes, Sequence[str]]:
        picture = read_picture(source.path)
        hide(picture.image, self._search(picture))
        return as_jpeg(picture.image), picture.warnings

    def save_photo(self, source: Source, done: tuple[bytes, Sequence[str]]) -> None:
        assert source.copy is not None
        jpeg, warnings = done
        with replacing(source.copy) as scratch:
            scratch.write_bytes(jpeg)
        for warning in warnings:
            tell(source.path, f"warning: {warning}")

    def do_video(self, source: Source, video: Footage, frames: Iterator[VideoFrame]) -> None:
        def search(frame: VideoFrame) -> tuple[tuple[float, Image.Image], Sequence[Detection]]:
            image = frame.render()
            return (frame.time, image), self._search(Picture(image, image.size))

        assert source.copy is not None
        # Nothing would tell a stopped run's short video from a finished one.
        with recording(source.copy, video, keep_interrupted=False) as add:
            for (time, image), detections in held(in_order(search, frames, self.threads)):
                hide(image, detections)
                add(time, image)

    def _search(self, picture: Picture) -> Sequence[Detection]:
        options = self.options_for(picture.size_wh)
        return options.select(self.detector.search(picture, options))
