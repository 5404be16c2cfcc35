"""The frames of a video, which are all read, or of a camera, of which the newest is taken."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from PIL import Image

from app.cameras.reader import DEFAULT_FPS, Outage, Reader
from app.cli.batch.plan import Source
from app.cli.batch.progress import tell
from app.media.pipeline import in_order
from app.media.video import Video, VideoFrame, open_video, record
from models.detections import SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.tracking import Places, Tracker

Found = TypeVar("Found")


class Feed:
    """A camera's frames, for ever. Once it has given a picture, an outage is waited out.

    Attributes:
        start: the Unix time of the first frame.
        is_back: whether the latest frame is the first after an outage.
    """

    duration = None

    def __init__(self, source: Source, reader: Reader, fps: float) -> None:
        self._source, self._reader = source, reader
        self.rate = Fraction(fps).limit_denominator(1001)
        self.start, self.is_back = 0.0, False

    def __iter__(self) -> Iterator[VideoFrame]:
        index, latest, error = 0, 0.0, ""
        for shot in self._reader:
            if isinstance(shot, Outage):
                if not index:
                    raise InputError(shot.error)
                if shot.error != error:
                    tell(self._source, f"{shot.error} Trying again.")
                error = shot.error
                continue
            if not index:
                self.start = shot.time
                tell(self._source, "Watching. Ctrl-C stops, and keeps the results.")
            elif error:
                tell(self._source, "The camera is back.")
            # The system's clock may be set back.
            latest, self.is_back, error = max(latest, shot.time - self.start), bool(error), ""
            yield VideoFrame(index, latest, shot.render)
            index += 1

    def now(self) -> float:
        return time.time() - self.start


Footage = Video | Feed


@contextmanager
def open_footage(source: Source, fps: float | None) -> Iterator[Footage]:
    if not source.camera:
        with open_video(source.path) as video:
            yield video
        return
    if source.camera.name.startswith("http"):
        # A URL may hold a recording. Taken for a camera, it would be counted again and again.
        with source.camera.open() as container:
            if container.duration:
                yield (video := Video(container))
                if video.faults:
                    raise InputError(" ".join(video.faults))
                return
    with Reader(source.camera, fps or DEFAULT_FPS) as reader:
        yield Feed(source, reader, fps or DEFAULT_FPS)


def thinned(video: Footage, fps: float | None) -> Iterator[VideoFrame]:
    """Yield at most `fps` frames of each second."""
    if fps is None or isinstance(video, Feed):
        yield from video
        return
    latest = -1
    for frame in video:
        # Containers round their times to the millisecond.
        if (slot := math.floor((frame.time + 0.001) * fps)) > latest:
            latest = slot
            yield frame


def searched(
    search: Callable[[Image.Image], Found],
    video: Footage,
    frames: Iterator[VideoFrame],
    threads: int,
) -> Iterator[tuple[VideoFrame, Image.Image, Found]]:
    """Search several frames of a file at once. With a camera that would only add lag."""

    def work(frame: VideoFrame) -> tuple[VideoFrame, Image.Image, Found]:
        image = frame.render()
        return frame, image, search(image)

    return map(work, frames) if isinstance(video, Feed) else in_order(work, frames, threads)


def recording(
    path: Path, video: Footage, *, keep_interrupted: bool = True
) -> AbstractContextManager[Callable[[float, Image.Image], None]]:
    sound = video if isinstance(video, Video) else None
    return record(path, video.rate, sound, keep_interrupted=keep_interrupted)


def new_tracker(detector: Detector, search: SearchOptions, places: Places | None = None) -> Tracker:
    return Tracker(
        detector,
        min_score=search.min_score,
        labels=search.labels,
        max_detections=search.max_detections,
        size=search.size,
        tile=search.tile,
        places=places,
    )
