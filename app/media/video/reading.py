"""Decoding a video as far as it goes, and saying what was missing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
from av.container import InputContainer
from PIL import Image

from app.media.video.clock import Clock, DisplayOrder
from app.media.video.display import Display
from models.errors import InputError

SUFFIXES = {
    *(".3g2", ".3gp", ".asf", ".avi", ".dav", ".flv", ".m2t", ".m2ts", ".m4v", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"),
    *(".264", ".265", ".avc", ".h264", ".h265", ".hevc", ".m2v", ".mjpeg", ".mjpg", ".y4m"),
}
USUAL_RATE = Fraction(25)
# What follows the last frame of a whole file, such as an MJPEG stream's boundary, is shorter.
TRAILER_BYTES = 1024
# A whole file's packets end within this many seconds, or 1.5 frames, of its stated duration.
SLACK = 0.1


@dataclass(frozen=True)
class VideoFrame:
    """A frame, `time` seconds after the first. One that is never rendered costs only decoding."""

    index: int
    time: float
    render: Callable[[], Image.Image]


class Video:
    """The frames of an open file or camera stream.

    Iteration ends quietly where the video does. `faults` then says what could not be read.
    """

    def __init__(self, container: InputContainer) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError("The file holds no video.")
        if stream.codec_context is None:
            raise InputError("The video's codec is not one that FFmpeg can decode.")
        self._container, self._stream = container, stream
        self.path = Path(container.name)
        self.rate = stream.guessed_rate or stream.average_rate or USUAL_RATE
        self.duration = container.duration / av.time_base if container.duration else None
        self.clock = Clock(stream)
        self.faults: list[str] = []

    def __iter__(self) -> Iterator[VideoFrame]:
        stream, decoder, display = self._stream, self._stream.codec_context, Display()
        aspect = stated_aspect = stream.sample_aspect_ratio or Fraction(1)
        first_aspect, index = decoder.sample_aspect_ratio, -1
        for index, (frame, pts) in enumerate(self._decode()):
            # The container's word overrides the codec's until that changes, at a key frame.
            if frame.key_frame:
                coded = decoder.sample_aspect_ratio
                aspect = stated_aspect if coded == first_aspect else coded or Fraction(1)
            duration = frame.duration * (stream.time_base or Fraction(0))
            time = self.clock.time(pts, duration or 1 / self.rate)
            yield VideoFrame(index, float(time), partial(display.show, frame, aspect))
        if index < 0:
            self.faults.append("The video has no frame that can be read.")

    def _decode(self) -> Iterator[tuple[av.VideoFrame, int | None]]:
        order, damaged = DisplayOrder(self._stream.codec_context), 0
        for packet in self._packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                # The half packet at the end of a cut file is told as the cut.
                damaged += packet is not None and not self._is_half(packet)
                continue
            order.note(None if packet is None else packet.pts)
            yield from ((frame, order.pts(frame)) for frame in frames)
        if damaged:
            self.faults.append(f"{damaged} damaged frame(s) were left out.")

    def _packets(self) -> Iterator["av.Packet[av.VideoStream] | None"]:
        """Yield the video's packets, then None, which drains the decoder."""
        count, position, end = 0, 0, Fraction(0)
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                position = (packet.pos or 0) + packet.size
                if packet.pts is not None and not self._is_half(packet):
                    end = max(end, (packet.pts + (packet.duration or 0)) * packet.time_base)
                if packet.stream is self._stream:
                    count += 1
                    yield packet  # type: ignore[misc]
        except av.FFmpegError as error:
            if not 0 <= (self._container.size or 0) - position < TRAILER_BYTES:
                self.faults.append(f"It cannot be read past frame {count}: {error.strerror}.")
        if not self.faults and (stated := self._unreached_duration(end)):
            self.faults.append(
                f"The file is cut short: it ends at {float(end):.2f} s of {float(stated):.2f} s."
            )
        yield None

    def _is_half(self, packet: "av.Packet[av.stream.Stream] | av.Packet[av.VideoStream]") -> bool:
        return packet.is_corrupt and (packet.pos or 0) + packet.size == self._container.size

    def _unreached_duration(self, end: Fraction) -> Fraction | None:
        """Return the duration that the header states, if the packets fell short of it."""
        stream, formats = self._stream, self._container.format.name.split(",")
        stated = Fraction(self._container.duration or 0, av.time_base)
        if "mp4" in formats:
            size, last = self._container.size or 0, stream.index_entries[-1:]
            return stated if any(0 < size < each.pos + each.size for each in last) else None
        if "avi" in formats and (stream.duration or 0) < stream.frames:
            # FFmpeg has shortened the duration of a file that is shorter than its header says.
            stated = stream.frames * (stream.time_base or Fraction(0))
        elif not {"matroska", "flv"} & set(formats) or stream.duration:
            return None  # The duration is FFmpeg's estimate.
        return stated if stated - end > max(SLACK, 1.5 / self.rate) else None


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Open a file. If part of it could not be read, the block ends with an `InputError`."""
    with open_container(path) as container:
        video = Video(container)
        yield video
    if video.faults:
        raise InputError(" ".join(video.faults))


def open_container(path: Path) -> InputContainer:
    # A playlist named like a video must not make FFmpeg reach for the network.
    local = {"protocol_whitelist": "file"}
    try:
        return av.open(str(path.absolute()), container_options=local, metadata_errors="ignore")
    except av.FFmpegError as error:
        if not isinstance(error, av.InvalidDataError | EOFError):
            raise InputError(error.strerror) from error
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp":
                raise InputError(
                    "The recording was never finished, or its copy is cut short: it lacks the "
                    "index without which an MP4 or MOV file cannot be read."
                ) from error
        raise InputError("This is not a video in a known format.") from error
