"""Mixed pooling (Yu et al. 2014)."""

import torch
from torch import Tensor, nn

from pooling.reductions.base import Reduction
from pooling.reductions.options import bounded, check_option
from pooling.regions import Regions


class Mixed(nn.Module, Reduction):
    """λ·max(a) + (1 - λ)·mean(a).

    Training draws λ from {0, 1} for each sample (image or box) and channel; evaluation uses the
    expectation, ½. Give `weight` to fix λ for both. An `nn.Parameter` is learned and saved with
    the layer, and outside [0, 1] acts as the nearer end.
    """

    def __init__(self, weight: float | Tensor | None = None) -> None:
        super().__init__()
        if weight is not None:
            check_option("weight", weight, 0, 1)
        self.weight = weight

    def extra_repr(self) -> str:
        return f"weight={self.weight.tolist() if isinstance(self.weight, Tensor) else self.weight}"

    def pool(self, regions: Regions, training: bool) -> Tensor:
        weight = 0.5 if self.weight is None else self.weight
        if isinstance(weight, Tensor):
            weight = bounded(weight, 0, 1, like=regions.maps[0])
        elif weight in (0, 1):
            return regions.max() if weight else regions.mean()
        largest, mean = regions.max(), regions.mean()
        if training and self.weight is None:
            draw = torch.rand(*mean.shape[:2], 1, device=mean.device)
            return torch.where(draw < 0.5, largest, mean)
        return weight * largest + (1 - weight) * mean
