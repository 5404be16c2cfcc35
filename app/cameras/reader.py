"""Keeping up with a camera, and coming back to it after any failure.

A thread takes packets off the network, which costs so little that it never falls behind. Whoever
wants a picture decodes them, and gets the newest. Packets that have waited too long are dropped
at the next key frame, so lag cannot grow even where the machine is too slow to decode them all.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import av
from av.container import InputContainer

from app.cameras.decoding import Decoder, Shot
from app.cameras.sources import Source, explain
from app.media.video.clock import Clock
from app.media.video.reading import USUAL_RATE
from models.errors import InputError

DEFAULT_FPS = 5.0
# The pause before another attempt doubles up to the longest. A connection that lasts resets it.
FIRST_PAUSE, LONGEST_PAUSE, LASTING = 0.5, 15.0, 10.0
# Packets are stale after this many seconds. The number bounds a stream without key frames.
STALE, MOST_PACKETS = 0.75, 2000
# Packets that give no picture for this many timeouts are an outage too.
BLIND_TIMEOUTS = 3
# HLS plays a little fast, and so makes up for every pause and for a camera's fast clock.
HLS_SPEED = 1.01


@dataclass(frozen=True)
class Outage:
    """An attempt has failed, or a connection has ended. The reader will try again."""

    error: str


class _Arrival(NamedTuple):
    decoder: Decoder
    packet: "av.Packet[av.VideoStream] | None"
    time: float
    follows_skip: bool


class Reader:
    """Iterating gives the newest `Shot`, at most `fps` times a second, and every `Outage`.

    It ends only with `stop`. Times rise, unless the system's clock is set back.
    """

    def __init__(self, source: Source, fps: float = DEFAULT_FPS) -> None:
        self._source, self._period = source, 1 / fps
        self._arrivals = deque[_Arrival](maxlen=MOST_PACKETS)
        self._outage: Outage | None = None
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._heard, self._undecodable_since = 0.0, math.inf
        self._thread = threading.Thread(target=self._keep_reading, name="reader", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join(1)  # A read from a silent camera ends only at its timeout.

    def stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify()

    def __iter__(self) -> Iterator[Shot | Outage]:
        due = time.monotonic()
        while not self._stopped.wait(due - time.monotonic()):
            with self._changed:
                self._changed.wait_for(
                    lambda: self._arrivals or self._outage or self._stopped.is_set()
                )
                outage, self._outage = self._outage, None
                arrivals = list(self._arrivals)
                self._arrivals.clear()
            if outage:
                yield outage
            if shot := self._decode(arrivals):
                # A late picture may be made up for, but only by half a period.
                due = max(due + self._period, time.monotonic() + self._period / 2)
                yield shot

    def _decode(self, arrivals: list[_Arrival]) -> Shot | None:
        newest = None
        for decoder, packet, arrived, follows_skip in arrivals:
            if follows_skip:
                decoder.forget()
            newest = decoder.decode(packet, arrived) or newest
        if newest:
            self._undecodable_since = math.inf
        elif arrivals:
            self._undecodable_since = min(self._undecodable_since, time.monotonic())
        return newest

    def _keep_reading(self) -> None:
        pause = FIRST_PAUSE
        while not self._stopped.is_set():
            began = self._heard = time.monotonic()
            if not (error := self._connect()):
                continue
            # FFmpeg reports a timeout as an end, as bad data, or as much else.
            if time.monotonic() - self._heard >= self._source.timeout:
                error = f"The camera sent nothing for {self._source.timeout:g} s."
            with self._changed:
                self._arrivals.clear()
                self._outage, self._undecodable_since = Outage(error), math.inf
                self._changed.notify()
            pause = FIRST_PAUSE if self._heard - began > LASTING else pause
            self._stopped.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _connect(self) -> str | None:
        """Read to the end. Return what went wrong, or None if a file is to play again."""
        try:
            with self._source.open() as container:
                has_played = self._read(container)
        except av.FFmpegError as error:
            return explain(error)
        except InputError as error:
            return str(error)
        except Exception as error:  # Its text could hold the URL.
            return f"The camera cannot be read: {type(error).__name__}."
        is_file = isinstance(self._source.location, Path)
        return None if is_file and has_played else "The stream has ended."

    def _read(self, container: InputContainer) -> bool:
        decoder, has_played = Decoder(container), False
        packets: Iterator[av.Packet[av.VideoStream]]
        packets = (each for each in container.demux(decoder.stream) if each.size)
        if container.format.name == "hls":
            packets = self._paced(packets, decoder.stream, HLS_SPEED)
        elif isinstance(self._source.location, Path) or container.duration:
            packets = self._paced(packets, decoder.stream, 1)
        for packet in packets:
            if self._stopped.is_set():
                break
            self._heard = time.monotonic()
            if self._heard - self._undecodable_since > BLIND_TIMEOUTS * self._source.timeout:
                raise InputError("The camera sends data, but no picture that can be decoded.")
            self._keep(decoder, packet)
            has_played = True
        self._keep(decoder, None)
        return has_played

    def _keep(self, decoder: Decoder, packet: "av.Packet[av.VideoStream] | None") -> None:
        with self._changed:
            now, skips = time.time(), False
            if self._arrivals and packet is not None and packet.is_keyframe:
                skips = decoder.has_only_key_frames or now - self._arrivals[0].time > STALE
            if skips:
                self._arrivals.clear()
            self._arrivals.append(_Arrival(decoder, packet, now, skips))
            self._changed.notify()

    def _paced(
        self, packets: "Iterator[av.Packet[av.VideoStream]]", stream: av.VideoStream, speed: float
    ) -> "Iterator[av.Packet[av.VideoStream]]":
        """Give packets that come in bursts, or all at once, at the times that they are stamped."""
        clock, start, end = Clock(stream), time.monotonic(), 0.0
        unit, usual = stream.time_base or Fraction(0), 1 / (stream.guessed_rate or USUAL_RATE)
        for packet in packets:
            duration = (packet.duration or 0) * unit or usual
            due = float(clock.time(packet.dts, duration)) / speed
            start, end = max(start, time.monotonic() - due - STALE), due + float(duration)
            self._stopped.wait(start + due - time.monotonic())
            yield packet
        self._stopped.wait(start + end - time.monotonic())
