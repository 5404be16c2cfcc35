"""Carrying a file's sound over to a new video, in step with its frames."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
from av.container import OutputContainer

from app.media.video.clock import Clock
from app.media.video.reading import open_container

# AAC, which every player takes, is copied. The rest, such as a camera's G.711, becomes AAC.
RATE = 48_000

AudioPacket: TypeAlias = "av.Packet[av.AudioStream]"


class Soundtrack:
    """One track, in a file opened for it alone, so that it is read at the writer's pace."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, origin: Fraction) -> None:
        self._source, self._output, self._clock = source, output, Clock(source, origin)
        if source.codec_context.codec.canonical_name == "aac":
            self._stream = output.add_stream_from_template(source)
            self._packets = self._copied()
        else:
            layout = "mono" if source.channels == 1 else "stereo"
            self._stream = output.add_stream("aac", RATE, layout=layout)
            self._packets = self._encoded()
        self._time = float("-inf")

    def write_until(self, time: float) -> None:
        while self._time < time and (packet := next(self._packets, None)) is not None:
            assert packet.pts is not None
            self._time = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            self._output.mux(packet)

    def _read(self) -> Iterator[AudioPacket]:
        container = self._source.container
        assert isinstance(container, av.container.InputContainer)
        with suppress(av.FFmpegError):  # The video's reader meets the same fault, and tells it.
            yield from (each for each in container.demux(self._source) if each.size)

    def _copied(self) -> Iterator[AudioPacket]:
        for packet in self._read():
            time = self._clock.time(packet.pts, (packet.duration or 0) * packet.time_base)
            packet.pts = packet.dts = round(time / packet.time_base)
            packet.stream = self._stream
            yield packet

    def _encoded(self) -> Iterator[AudioPacket]:
        kind, resampler, end = None, av.AudioResampler(), None
        for frame in self._decoded():
            if kind != (kind := (frame.format.name, frame.layout.name, frame.rate)):
                resampler = av.AudioResampler("fltp", self._stream.layout, RATE)
            duration = Fraction(frame.samples, frame.rate)
            time = self._clock.time(frame.pts, duration)
            time = time if end is None else max(time, end)  # A network's jitter makes overlaps.
            end = time + duration
            frame.pts, frame.time_base = round(time * frame.rate), Fraction(1, frame.rate)
            for resampled in resampler.resample(frame):
                yield from self._stream.encode(resampled)
        yield from self._stream.encode()

    def _decoded(self) -> Iterator[av.AudioFrame]:
        for packet in self._read():
            with suppress(av.FFmpegError):  # A player, too, passes over a damaged packet.
                yield from packet.decode()


def soundtracks(
    path: Path, output: OutputContainer, origin: Fraction, files: ExitStack
) -> list[Soundtrack]:
    """Add to `output` each track that FFmpeg can decode. `origin` is the first frame's stamp."""
    with open_container(path) as container:
        usable = [
            each.index for each in container.streams.audio if each.codec_context and each.rate
        ]
    sources = [files.enter_context(open_container(path)).streams[index] for index in usable]
    return [Soundtrack(s, output, origin) for s in sources if isinstance(s, av.AudioStream)]
