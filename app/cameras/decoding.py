"""From a camera's packets to its pictures. Pixels are converted only when they are looked at."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from app.media.video.display import Display
from models.errors import InputError


class Decoder:
    """Decodes one connection's video. It outlives the container, and serves another thread."""

    def __init__(self, container: InputContainer) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError("It holds no video that FFmpeg can decode.")
        self.stream, self._codec = stream, stream.codec_context
        self._codec.thread_count = 1  # Cameras already run side by side.
        self._first_aspect = self._codec.sample_aspect_ratio
        self._stated_aspect = stream.sample_aspect_ratio
        self.has_only_key_frames = self._codec.codec.intra_only
        self.display, self.reducer = Display(), VideoReformatter()

    def decode(self, packet: "av.Packet[av.VideoStream] | None", time: float) -> "Shot | None":
        """Return the picture that this packet completes, if any. None drains the decoder."""
        with suppress(av.FFmpegError):  # A damaged packet spoils no more than its group.
            for frame in self._codec.decode(packet)[-1:]:
                coded = self._codec.sample_aspect_ratio
                aspect = self._stated_aspect if coded == self._first_aspect else coded
                return Shot(time, frame, aspect or Fraction(1), self)
        return None

    def forget(self) -> None:
        """Drop the frames that are held for reordering, since packets have been skipped."""
        self._codec.flush_buffers()


@dataclass(frozen=True)
class Shot:
    """A camera's picture, which arrived at `time`, in Unix seconds."""

    time: float
    frame: av.VideoFrame
    aspect: Fraction
    decoder: Decoder

    @property
    def is_turned(self) -> bool:
        return self.frame.side_data.get("DISPLAYMATRIX") is not None

    def render(self) -> Image.Image:
        """Return a new upright RGB picture. Any thread may ask."""
        return self.decoder.display.show(self.frame, self.aspect)

    def thumbnail(self, width: int, height: int) -> NDArray[np.int16]:
        """Return the mean brightness in each cell of a grid over the frame as it is stored."""
        small = self.decoder.reducer.reformat(
            self.frame, width, height, "gray", interpolation="AREA", threads=1
        )
        return small.to_ndarray().astype(np.int16)
