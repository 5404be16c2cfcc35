"""Mixed pooling (Yu et al. 2014)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pooling.reductions.base import Reduction
from pooling.regions import Regions


@dataclass(frozen=True)
class Mixed(Reduction):
    """λ·max(a) + (1 - λ)·mean(a).

    Training draws λ from {0, 1} for each sample (image or box) and channel; evaluation uses the
    expectation, ½. Give `weight` to fix λ for both.
    """

    weight: float | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and not 0 <= self.weight <= 1:
            raise ValueError(f"weight must lie in [0, 1], got {self.weight}")

    def pool(self, regions: Regions, training: bool) -> Tensor:
        if self.weight == 0:
            return regions.mean()
        if self.weight == 1:
            return regions.max()
        largest, mean = regions.max(), regions.mean()
        if training and self.weight is None:
            draw = torch.rand(*mean.shape[:2], 1, device=mean.device)
            return torch.where(draw < 0.5, largest, mean)
        weight = 0.5 if self.weight is None else self.weight
        return weight * largest + (1 - weight) * mean
