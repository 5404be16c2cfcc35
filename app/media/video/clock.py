"""Times that only rise, from timestamps that may be missing, out of order or restarted."""

from collections import deque
from fractions import Fraction

import av
from av.format import Flags

# As for FFmpeg, a longer gap in a broadcast format is a jump of its clock and no pause.
LONGEST_GAP = 10
JUMPING_FORMATS: int = Flags.ts_discont.value  # type: ignore[assignment]
LEAST_STEP = Fraction(1, 1000)


class Clock:
    """Gives one stream's frames their times, in seconds after the timestamp `origin`.

    The origin is by default the first frame's timestamp. `due` is when the latest frame ends.
    """

    def __init__(self, stream: av.stream.Stream, origin: Fraction | None = None) -> None:
        self.origin = origin
        self._unit = stream.time_base or Fraction(1)
        self._may_jump = bool(stream.container.format.flags & JUMPING_FORMATS)
        self._offset = -(origin or Fraction(0))
        self._stamp: Fraction | None = None
        self._time: Fraction | None = None
        self.due = Fraction(0)

    def time(self, pts: int | None, duration: Fraction) -> Fraction:
        """Return the next frame's time. With no usable timestamp, it follows the frame before."""
        time = self.due
        if pts is not None:
            stamp = pts * self._unit
            if self.origin is None:
                self.origin, self._offset = stamp - time, time - stamp
            elif self._stamp is not None and self._is_break(stamp - self._stamp):
                self._offset = time - stamp
            self._stamp, time = stamp, stamp + self._offset
        if self._time is not None:
            time = max(time, self._time + LEAST_STEP)
        self._time, self.due = time, time + duration
        return time

    def _is_break(self, step: Fraction) -> bool:
        return step < 0 or (self._may_jump and step > LONGEST_GAP)


class DisplayOrder:
    """Mends the timestamps of B-frames in AVI, or in a raw stream that was copied into MP4.

    Such files number their packets in the order of decoding. The decoder puts the frames into the
    order of display, and so shuffles the numbers, which are here handed out in sequence instead.
    """

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._decoder = decoder
        self._unclaimed = deque[int]()
        self._in_sequence = True

    def note(self, packet_pts: int | None) -> None:
        if packet_pts is None:
            return
        if self._unclaimed and packet_pts < self._unclaimed[-1]:
            self._in_sequence = False  # The file knows the order of display.
        self._unclaimed.append(packet_pts)
        while len(self._unclaimed) > self._decoder.reorder_depth + 1:
            self._unclaimed.popleft()  # Its packet gave no frame.

    def pts(self, frame: av.VideoFrame) -> int | None:
        if self._in_sequence and self._decoder.has_b_frames and self._unclaimed:
            return self._unclaimed.popleft()
        return frame.pts
