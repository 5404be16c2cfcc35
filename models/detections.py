"""What is asked of the detector, and what it answers."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Integers
from models.errors import InputError
from models.spec import ALIASES, DEFAULT_SIZE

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


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Sequence[Detection]):
    """A picture's D detections by falling score: a sequence of `Detection`, and arrays.

    A slice, a mask or an array of indices selects among them.

    Attributes:
        xyxy: (D, 4) corners.
        scores: (D,).
        class_ids: (D,) indices into `classes`.
        warnings: what a cap has cut off.
    """

    xyxy: Floats
    scores: Floats
    class_ids: Integers
    classes: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [self.classes[i] for i in self.class_ids]

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        return map(Detection, self.labels, self.scores.tolist(), map(Box._make, self.xyxy.tolist()))

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> Self: ...
    def __getitem__(self, index: int | slice | NDArray[Any]) -> Detection | Self:
        xyxy, scores, ids = self.xyxy[index], self.scores[index], self.class_ids[index]
        if xyxy.ndim == 1:
            return Detection(self.classes[int(ids)], float(scores), Box(*xyxy.tolist()))
        return replace(self, xyxy=xyxy, scores=scores, class_ids=ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Detections({list(self)})"


@dataclass(frozen=True)
class SearchOptions:
    """The options of one search. `Detector.__call__` describes those that are public.

    Attributes:
        exhaustive: lift every cap on proposals and boxes, for a caller that may miss nobody.
    """

    min_score: float | None = None
    labels: str | Collection[str] | None = None
    max_detections: int = DEFAULT_DETECTIONS
    size: int = DEFAULT_SIZE
    tile: bool = False
    proposals: Sequence[Sequence[float]] | None = None
    max_tiles: int = DEFAULT_TILES
    exhaustive: bool = False

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"min_score must be from 0 to 1, got {self.min_score}.")
        if not isinstance(self.max_detections, int | np.integer) or self.max_detections < 1:
            raise InputError(
                f"max_detections must be a whole number of at least 1, got {self.max_detections}."
            )
        if self.size not in range(LEAST_SIZE, GREATEST_SIZE + 1):
            raise InputError(
                f"size must be one whole number from {LEAST_SIZE} to {GREATEST_SIZE}, the long "
                f"side; got {self.size!r}."
            )
        if self.proposals is None:
            return
        if self.tile:
            raise InputError("Give proposals or tile, not both: proposals replace the search.")
        for i, box in enumerate(self.proposals):
            if np.shape(box) != (4,) or not all(map(math.isfinite, box)):
                raise InputError(f"Proposal {i} must be four finite numbers: x1, y1, x2, y2.")
            if box[2] <= box[0] or box[3] <= box[1]:
                raise InputError(f"Proposal {i} needs x2 > x1 and y2 > y1: corners, not a size.")

    @property
    def long_side(self) -> int:
        """The most detail that this search can use, and so all that is worth decoding."""
        return self.size * self.max_tiles if self.tile else self.size


def parse_labels(labels: str | Collection[str] | None, classes: Sequence[str]) -> list[str]:
    """Return the model's classes that `labels` names, with commas or in a list. None is all."""
    if labels is None:
        return list(classes)
    known = {name.lower(): name for name in classes}
    known = {alias: known[name] for alias, name in ALIASES.items() if name in known} | known
    text = labels if isinstance(labels, str) else ",".join(map(str, labels))
    parts = [part.strip() for part in text.lower().split(",")]
    # A class's name may hold a space, so spaces part only what is no name.
    names = [name for part in parts for name in ([part] if part in known else part.split())]
    if not names or not set(names) <= set(known):
        raise InputError(f"labels must be among {', '.join(classes)}; got {text[:80]!r}.")
    return [name for name in classes if name in map(known.get, names)]
