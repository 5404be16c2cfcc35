"""What is asked of the detector, and what it answers."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from models.config import CLASSES, DEFAULT_SIZE
from models.errors import InputError

LEAST_SIZE, GREATEST_SIZE = 32, 4096
DEFAULT_DETECTIONS = 100
DEFAULT_TILES = 48


class Box(NamedTuple):
    """Corners, in pixels of the upright picture."""

    x1: float
    y1: float
    x2: float
    y2: float


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Box


@dataclass(frozen=True)
class SearchOptions:
    """The options of one search; `Detector.__call__` describes them."""

    min_score: float | None = None
    labels: Collection[str] = CLASSES
    max_detections: int = DEFAULT_DETECTIONS
    size: int = DEFAULT_SIZE
    tile: bool = False
    proposals: Sequence[Sequence[float]] | None = None
    max_tiles: int = DEFAULT_TILES

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"min_score must be from 0 to 1, got {self.min_score}.")
        if not self.labels or not set(self.labels) <= set(CLASSES):
            raise InputError(f"labels must be among {', '.join(CLASSES)}; got {list(self.labels)}.")
        if self.max_detections < 1:
            raise InputError(f"max_detections must be at least 1, got {self.max_detections}.")
        if not LEAST_SIZE <= self.size <= GREATEST_SIZE:
            raise InputError(f"size must be from {LEAST_SIZE} to {GREATEST_SIZE}, got {self.size}.")
        if self.proposals is None:
            return
        if self.tile:
            raise InputError("Give proposals or tile, not both: proposals replace the search.")
        for i, box in enumerate(self.proposals):
            if len(box) != 4 or not all(map(math.isfinite, box)):
                raise InputError(f"Proposal {i} must be four finite numbers: x1, y1, x2, y2.")
            if box[2] <= box[0] or box[3] <= box[1]:
                raise InputError(f"Proposal {i} needs x2 > x1 and y2 > y1: corners, not a size.")

    @property
    def long_side(self) -> int:
        """The most detail that this search can use, and so all that is worth decoding."""
        return self.size * self.max_tiles if self.tile else self.size
