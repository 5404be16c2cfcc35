"""Lp pooling, as a power mean."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pooling.reductions.base import Reduction
from pooling.regions import Regions


@dataclass(frozen=True)
class Lp(Reduction):
    """mean(|a|^p)^(1/p), for p from 1 to infinity. `nn.LPPool2d` sums where this averages."""

    p: float = 2.0

    def __post_init__(self) -> None:
        if not self.p >= 1:
            raise ValueError(f"p must be at least 1, got {self.p}")

    def pool(self, regions: Regions, training: bool) -> Tensor:
        cells = regions.cells()
        magnitude = cells.values.abs()
        if self.p == math.inf:
            return cells.arrange(cells.pick(magnitude, by=magnitude))
        # Dividing by the peak keeps the power in range. The result does not depend on the
        # divisor, so the gradient is exact with the peak held constant.
        scale = cells.scale(magnitude)
        mean = cells.mean((magnitude / cells.spread(scale)) ** self.p)
        blank = mean == 0
        root = torch.where(blank, 1, mean) ** (1 / self.p)
        return cells.arrange(torch.where(blank, 0, scale * root))
