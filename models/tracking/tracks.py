"""What the tracker answers for a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

from models.detections import Detection


@dataclass(frozen=True)
class Sighting(Detection):
    """A detection, the number of its track, and its frame's time in seconds and size."""

    track: int
    time: float
    size_wh: tuple[int, int]


@dataclass(frozen=True)
class Tracks:
    """The state of the tracks after a frame. Iterating gives those that are `visible` in it.

    Attributes:
        confirmed: sightings that may be counted. When a track is confirmed, they include all of
            its earlier ones.
        ended: the tracks that have just been given up.
        settled: no sighting from before this time is still to be confirmed.
    """

    time: float
    size_wh: tuple[int, int]
    visible: tuple[Sighting, ...]
    confirmed: tuple[Sighting, ...]
    ended: tuple[int, ...]
    settled: float
    warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Sighting]:
        return iter(self.visible)

    def __len__(self) -> int:
        return len(self.visible)
