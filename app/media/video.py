"""Videos one frame at a time, so that memory does not grow with their length."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps

from models.errors import InputError, LimitError
from models.files import replacing
from models.pictures.decoding import MAX_PIXELS

TICK = Fraction(1, 90_000)
USUAL_RATE = Fraction(25)


class Video:
    def __init__(self, container: av.container.InputContainer) -> None:
        if not container.streams.video:
            raise InputError("The file holds no video.")
        self._container, self._stream = container, container.streams.video[0]
        self.length = self._stream.frames or None
        self.rate = self._stream.average_rate or USUAL_RATE
        self.damaged = 0

    def __iter__(self) -> Iterator[tuple[float, Image.Image]]:
        """Yield each upright frame with its time in seconds from the first."""
        start, count = None, 0
        for count, frame in enumerate(self._decode(), 1):
            time = float((count - 1) / self.rate) if frame.pts is None else frame.time
            start = time if start is None else start
            # Some cameras' pixels are not square.
            width = round(frame.width * (self._stream.sample_aspect_ratio or 1))
            if max(width, frame.width) * frame.height > MAX_PIXELS:
                raise LimitError(f"Its frames are over {MAX_PIXELS / 1e6:g} megapixels.")
            image = frame.to_image(width=width, height=frame.height)
            yield time - start, image.rotate(frame.rotation, expand=True)
        if not count:
            raise InputError("The video has no frame that can be read.")

    def _decode(self) -> Iterator[av.VideoFrame]:
        for packet in self._container.demux(self._stream):
            try:
                yield from self._stream.decode(packet)
            except av.InvalidDataError:
                self.damaged += 1


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    # A playlist named like a video must not make FFmpeg reach for the network.
    local = {"protocol_whitelist": "file"}
    with av.open(
        str(path.absolute()), container_options=local, metadata_errors="ignore"
    ) as container:
        yield Video(container)


@contextmanager
def record(path: Path, rate: Fraction) -> Iterator[Callable[[float, Image.Image], None]]:
    """Yield a function that adds a frame at a time to a silent H.264 file."""
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w") as container:
        stream = container.add_stream("h264", rate, {"preset": "veryfast"})
        stream.codec_context.time_base = TICK
        last = -1

        def add(time: float, image: Image.Image) -> None:
            nonlocal last
            # H.264 wants even sides.
            image = ImageOps.expand(image, (0, 0, image.width % 2, image.height % 2))
            if last < 0:
                stream.width, stream.height = image.size
            frame = av.VideoFrame.from_image(image)
            last = max(last + 1, round(time / TICK))
            frame.pts, frame.time_base = last, TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
