"""What every backend takes and gives, all in NumPy.

Shapes: K proposals, G boxes from a caller, C classes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats, Integers
from models.spec import ModelSpec


class Quota(NamedTuple):
    """How many proposals the network may make for a frame, and how unlikely they may be."""

    most: int = 100
    # -3.5 would double the head's work for 0.1 AP.
    least_logit: float = -2.5


@dataclass(frozen=True, eq=False)
class Frame:
    """One input of the network.

    Attributes:
        pixels: (H, W, 3) RGB, whose sides are multiples of 32.
        size_wh: the part of them that is not padding.
        boxes: (G, 4) for the head to judge, after the network's own proposals.
    """

    pixels: NDArray[np.uint8]
    size_wh: tuple[int, int]
    quota: Quota = field(default_factory=Quota)
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    keep_pooled: bool = False


class Pooled(NamedTuple):
    """The (K, 4) regions that the head read, the (K,) map of each, and (K, bins, channels).

    The `maps` themselves are (H, W, channels).
    """

    regions: Floats
    choice: Integers
    bins: Floats
    maps: Sequence[Floats]


class Prediction(NamedTuple):
    """A frame's (K, 4) boxes and (K, C) logits, and the proposals and logits before the head."""

    boxes: Floats
    logits: Floats
    proposals: Floats
    priors: Floats
    pooled: Pooled | None = None


class Backend(Protocol):
    """Runs frames of one shape. Threads may share it."""

    @property
    def max_batch(self) -> int:
        """The number of frames in a call that suits it."""

    @property
    def streams(self) -> int:
        """The number of calls at once that pays."""

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]: ...


class LoadedBackend(ABC):
    """A backend that holds a model, and is not merely in front of one."""

    name: str
    spec: ModelSpec
    device: str
    runtime: str
    max_batch = 1
    streams = 1

    @abstractmethod
    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]: ...
