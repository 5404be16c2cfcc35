"""Stochastic pooling (Zeiler and Fergus 2013)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pooling.reductions.base import Reduction
from pooling.regions import Regions


@dataclass(frozen=True)
class Stochastic(Reduction):
    """Training draws one cell with probability a / Σa; evaluation gives the expectation, Σa² / Σa.

    Negative cells have no weight, and a region without weight gives 0.
    """

    def pool(self, regions: Regions, training: bool) -> Tensor:
        seed = torch.randint(2**62, (), device=regions.maps[0].device) if training else None
        if (pooled := regions.fused("draw" if training else "expectation", seed)) is not None:
            return pooled
        cells = regions.cells()
        weight = cells.values.relu()
        scale = cells.scale(weight)
        share = weight / cells.spread(scale)
        if training:
            # A race of exponential clocks with these rates is won with probability a / Σa.
            delay = -torch.log1p(-torch.rand_like(share))
            return cells.arrange(cells.pick(weight, by=share / delay.clamp(min=1e-30)))
        # A region with any weight sums to 1 or more, so the clamp only turns 0 / 0 into 0.
        return cells.arrange(scale * (cells.sum(share * share) / cells.sum(share).clamp(min=0.5)))
