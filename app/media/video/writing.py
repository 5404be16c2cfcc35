"""Encoding pictures as H.264 in MP4, tagged BT.709, with no metadata."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from PIL import Image, ImageOps

from app.media.video.reading import Video
from app.media.video.sound import Soundtrack, soundtracks
from models.files import replacing

TICK = Fraction(1, 90_000)


@contextmanager
def record(
    path: Path, rate: Fraction, sound: Video | None = None, *, keep_interrupted: bool = True
) -> Iterator[Callable[[float, Image.Image], None]]:
    """Yield a function that adds a picture at a time in seconds.

    The file appears when the block ends, if it has a frame. After an error there is none.

    Args:
        sound: the video file that the pictures come from, whose sound is to be kept.
        keep_interrupted: after Ctrl-C, finish the file with the frames that it has.
    """
    with ExitStack() as files:
        recorder = _Recorder(path, rate, sound, files)
        try:
            yield recorder.add
        except KeyboardInterrupt:
            if keep_interrupted and recorder.has_frames:
                recorder.finish(whole=False)
                files.close()
            raise
        recorder.finish(whole=True)


class _Recorder:
    def __init__(self, path: Path, rate: Fraction, sound: Video | None, files: ExitStack) -> None:
        self._path, self._rate, self._sound, self._files = path, rate, sound, files
        self._stream: av.VideoStream | None = None
        self._tracks: list[Soundtrack] = []
        self._reformatter = VideoReformatter()
        self._pts, self.has_frames = -1, False

    def add(self, time: float, image: Image.Image) -> None:
        if image.width % 2 or image.height % 2:  # H.264 wants even sides.
            image = ImageOps.expand(image, (0, 0, image.width % 2, image.height % 2))
        stream = self._stream = self._stream or self._start(image.size)
        if image.size != (stream.width, stream.height):
            image = ImageOps.pad(image, (stream.width, stream.height))
        frame = self._reformatter.reformat(
            av.VideoFrame.from_image(image),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        self._pts = max(self._pts + 1, round(time / TICK))
        frame.pts, frame.time_base = self._pts, TICK
        self._output.mux(stream.encode(frame))
        self.has_frames = True
        for track in self._tracks:
            track.write_until(time)

    def finish(self, whole: bool) -> None:
        if self._stream:
            self._output.mux(self._stream.encode())
            for track in self._tracks if whole else ():
                track.write_until(float("inf"))

    def _start(self, size_wh: tuple[int, int]) -> av.VideoStream:
        scratch = self._files.enter_context(replacing(self._path))
        self._output = self._files.enter_context(closing(av.open(str(scratch), "w", "mp4")))
        stream = self._output.add_stream("h264", self._rate, {"preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height = size_wh
        encoder.time_base = TICK
        encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
        encoder.color_trc, encoder.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
        if self._sound and self._sound.path.is_file():  # A stream cannot be read twice.
            origin = self._sound.clock.origin or Fraction(0)
            self._tracks = soundtracks(self._sound.path, self._output, origin, self._files)
        return stream
