"""How a region is reduced, chosen by name, by object or by function."""

from collections.abc import Callable

from torch import Tensor

from pooling.reductions.base import Custom, Reduction
from pooling.reductions.fused import Avg, Max
from pooling.reductions.lp import Lp
from pooling.reductions.mixed import Mixed
from pooling.reductions.stochastic import Stochastic
from pooling.regions import Regions

__all__ = [
    "Avg",
    "Lp",
    "Max",
    "Mixed",
    "Reduction",
    "ReductionLike",
    "Stochastic",
    "pool",
    "resolve",
]

ReductionLike = str | Reduction | Callable[[Tensor], Tensor]

NAMED: dict[str, Reduction] = {
    "max": Max(),
    "avg": Avg(),
    "mixed": Mixed(),
    "lp": Lp(),
    "stochastic": Stochastic(),
}


def resolve(reduction: ReductionLike) -> Reduction:
    """Return the reduction that a name, an object or a function stands for."""
    if isinstance(reduction, Reduction):
        return reduction
    if isinstance(reduction, str):
        if reduction not in NAMED:
            raise ValueError(f"unknown reduction {reduction!r}; choose from {', '.join(NAMED)}")
        return NAMED[reduction]
    if isinstance(reduction, type) or not callable(reduction):
        raise TypeError(f"expected a name, a Reduction instance or a function, got {reduction!r}")
    return Custom(reduction)


def pool(regions: Regions, reduction: ReductionLike, training: bool) -> Tensor:
    """Reduce every region to (samples, channels, regions), in the dtype of the features."""
    return resolve(reduction).pool(regions, training).to(regions.maps[0].dtype)
