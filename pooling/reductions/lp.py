"""Lp pooling, as a power mean: the generalised mean of Radenović et al. 2018."""

import math

import torch
from torch import Tensor, nn

from pooling.reductions.base import Reduction
from pooling.reductions.options import bounded, check_option
from pooling.regions import Regions

# This power gives the largest magnitude, as infinity would, and keeps the arithmetic finite.
MOST_P = 1e15


class Lp(nn.Module, Reduction):
    """mean(|a|^p)^(1/p), for p from 1 to infinity. `nn.LPPool2d` sums where this averages.

    An `nn.Parameter` for p is learned and saved with the layer. Below 1 it acts as 1.
    """

    def __init__(self, p: float | Tensor = 2.0) -> None:
        super().__init__()
        check_option("p", p, 1, math.inf)
        self.p = p

    def extra_repr(self) -> str:
        return f"p={self.p.tolist() if isinstance(self.p, Tensor) else self.p}"

    def pool(self, regions: Regions, training: bool) -> Tensor:
        features = regions.maps[0]
        p: float | Tensor
        if isinstance(self.p, Tensor):
            p = option = bounded(self.p, 1, MOST_P, like=features)
        else:
            p = min(self.p, MOST_P)
            option = features.new_full(
                (), p, dtype=torch.promote_types(features.dtype, torch.float)
            )
        if (pooled := regions.fused("lp", option)) is not None:
            return pooled
        cells = regions.cells()
        magnitude = cells.values.abs()
        # Dividing by the peak keeps the power in range. The result does not depend on the
        # divisor, so the gradient is exact with the peak held constant.
        scale = cells.scale(magnitude)
        mean = cells.mean((magnitude / cells.spread(scale)) ** p)
        blank = mean == 0
        root = torch.where(blank, 1, mean) ** (1 / p)
        return cells.arrange(torch.where(blank, 0, scale * root))
