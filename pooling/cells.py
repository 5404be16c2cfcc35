"""The reference path: every region's values listed end to end, in plain PyTorch.

Shapes: S samples (images, or boxes), C channels, B regions in a sample, R = S * B regions in all,
M values listed region by region.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def cell_table(maps: Sequence[Tensor]) -> Tensor:
    """Stack (N, C, H, W) maps as one row of C values for each cell, in at least fp32."""
    table = torch.cat([m.permute(0, 2, 3, 1).flatten(0, 2) for m in maps])
    return table if table.dtype == torch.float64 else table.float()


def list_points(heights: Tensor, widths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the (M,) region, row and column of each point of (S, B) rectangles, in row order."""
    sizes = (heights * widths).flatten()
    ends = sizes.cumsum(0)
    if torch.onnx.is_in_onnx_export():  # ONNX has no `repeat_interleave`.
        total: Any = sizes.sum().item()
        torch._check(total >= 0)
        marks = sizes.new_zeros(total + 1).scatter_add(0, ends, torch.ones_like(ends))
        region = marks.cumsum(0).narrow(0, 0, total)
    else:
        region = torch.repeat_interleave(sizes)
    place = torch.arange(region.shape[0], device=sizes.device) - (ends - sizes)[region]
    width = widths.flatten()[region]
    return region, place // width, place % width


class Cells:
    """The (M, C) `values` of (S, B) regions, with reductions from (M, C) to (R, C)."""

    def __init__(self, values: Tensor, region: Tensor, sizes: Tensor) -> None:
        self.values, self.region, self.sizes = values, region, sizes.reshape(-1, 1)
        self._shape = sizes.shape

    def sum(self, values: Tensor) -> Tensor:
        return self._zeros(values).index_add(0, self.region, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.sum(values) / self.sizes.clamp(min=1)

    def scale(self, values: Tensor) -> Tensor:
        """Return a constant that brings a region's non-negative values into [0, 1]."""
        peak = self._peak(values)
        return torch.where((peak > 0) & peak.isfinite(), peak, 1)

    def pick(self, values: Tensor, by: Tensor) -> Tensor:
        """Return the value of each region's first cell where `by` is largest."""
        return self.sum(torch.where(self.first_peak(by), values, 0))

    def first_peak(self, by: Tensor) -> Tensor:
        """Mark each region's first cell where `by` is largest."""
        best = (by == self.spread(self._peak(by))) | by.isnan()
        countdown = torch.arange(by.shape[0], 0, -1, device=by.device)[:, None]
        return countdown == self.spread(self._peak(countdown * best))

    def spread(self, pooled: Tensor) -> Tensor:
        """Hand each region's (R, C) value to all its cells."""
        return pooled.index_select(0, self.region)

    def arrange(self, pooled: Tensor) -> Tensor:
        """Turn (R, C) into the (S, C, B) that a reduction returns."""
        return pooled.unflatten(0, self._shape).mT

    def _peak(self, values: Tensor) -> Tensor:
        index = self.region[:, None].expand_as(values)
        peaks = self._zeros(values)
        return peaks.scatter_reduce(0, index, values.detach(), "amax", include_self=False)

    def _zeros(self, like: Tensor) -> Tensor:
        return like.new_zeros(self.sizes.shape[0], like.shape[1])
