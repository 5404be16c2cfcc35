"""What every reduction is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from pooling.regions import Regions


class Reduction(ABC):
    """How the cells of a region become one value, wherever the region lies."""

    @abstractmethod
    def pool(self, regions: Regions, training: bool) -> Tensor:
        """Return (samples, channels, regions), usually by way of `regions.reduce`."""


@dataclass(frozen=True)
class Custom(Reduction):
    """A caller's function that reduces the last dimension, run on the reference path."""

    function: Callable[[Tensor], Tensor]

    def pool(self, regions: Regions, training: bool) -> Tensor:
        return regions.reduce(self.function)
