"""The two reductions that every kind of region offers."""

from dataclasses import dataclass

from torch import Tensor

from pooling.reductions.base import Reduction
from pooling.regions import Regions


@dataclass(frozen=True)
class Max(Reduction):
    """max(a). The first maximum in row order gets the gradient, and NaN propagates."""

    def pool(self, regions: Regions, training: bool) -> Tensor:
        return regions.max()


@dataclass(frozen=True)
class Avg(Reduction):
    """mean(a). Padding is not counted."""

    def pool(self, regions: Regions, training: bool) -> Tensor:
        return regions.mean()
