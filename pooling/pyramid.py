"""Spatial pyramid pooling (He et al. 2014): a vector of one length from a map of any size."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pooling.layer import PoolingLayer, as_grid
from pooling.reductions import ReductionLike, pool
from pooling.regions import Grids


def spatial_pyramid_pool(
    input: Tensor,
    levels: Sequence[int],
    reduction: ReductionLike = "max",
    *,
    training: bool = False,
) -> Tensor:
    """Pool (N, C, H, W) to (N, C·Σn²): for each level n in turn, a flattened (C, n, n) grid.

    Level n cuts an axis of length L into the bins [floor(i·L/n), ceil((i+1)·L/n)), so a map
    smaller than a level works too.
    """
    levels = check_levels(levels)
    bins = AdaptiveBins(input, [(n, n) for n in levels])
    return join_levels(pool(bins, reduction, training), levels)


class SpatialPyramidPool(PoolingLayer):
    """See `spatial_pyramid_pool`."""

    def __init__(self, levels: Sequence[int], reduction: ReductionLike = "max") -> None:
        super().__init__(reduction)
        self.levels = check_levels(levels)

    def forward(self, input: Tensor) -> Tensor:
        return spatial_pyramid_pool(input, self.levels, self.reduction, training=self.training)


class AdaptivePool2d(PoolingLayer):
    """Stands in for PyTorch's adaptive layers, where a size of None keeps that axis."""

    def __init__(
        self, output_size: int | Sequence[int | None] | None, reduction: ReductionLike
    ) -> None:
        super().__init__(reduction)
        self.output_size = output_size if isinstance(output_size, Sequence) else (output_size,) * 2

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 3:
            return self.forward(input[None])[0]
        rows, columns = self.output_size
        grid = rows or input.shape[2], columns or input.shape[3]
        return as_grid(
            pool(AdaptiveBins(input, [grid]), self.reduction, self.training), grid, input
        )


class AdaptiveBins(Grids):
    """Grids of given rows and columns that each cover the whole map."""

    def __init__(self, input: Tensor, grids: Sequence[tuple[int, int]]) -> None:
        super().__init__(input)
        self.grids = list(grids)

    def spans(self) -> list[tuple[Tensor, Tensor]]:
        height, width = self.input.shape[2:]
        return [
            (self._cut(height, rows), self._cut(width, columns)) for rows, columns in self.grids
        ]

    def fused(self, reduction: str, option: Tensor | None = None) -> Tensor | None:
        if reduction not in ("max", "mean"):
            return None
        if torch.onnx.is_in_onnx_export():  # ONNX has no adaptive pooling but the global kind.
            whole = torch.amax if reduction == "max" else torch.mean
            return whole(self.input.flatten(2), 2, True) if self.grids == [(1, 1)] else None
        adapt = (
            functional.adaptive_max_pool2d if reduction == "max" else functional.adaptive_avg_pool2d
        )
        return torch.cat([adapt(self.input, grid).flatten(2) for grid in self.grids], 2)

    def _cut(self, length: int, bins: int) -> Tensor:
        edges = torch.arange(bins + 1, device=self.input.device) * length
        first, last = edges[:-1] // bins, (edges[1:] + bins - 1) // bins
        return torch.stack([first, last - first])


def check_levels(levels: Sequence[int]) -> tuple[int, ...]:
    if not levels or any(level < 1 or level % 1 for level in levels):
        raise ValueError(f"levels must be one or more whole numbers of at least 1, got {levels}")
    return tuple(int(level) for level in levels)


def join_levels(pooled: Tensor, levels: Sequence[int]) -> Tensor:
    """Turn (samples, C, Σn²) into (samples, C·Σn²), one level after another."""
    return torch.cat([grid.flatten(1) for grid in pooled.split([n * n for n in levels], 2)], 1)
