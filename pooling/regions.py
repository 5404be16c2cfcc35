"""Where pooling looks: rectangles of cells, and the ways a reduction can read them.

Shapes: S samples (images, or boxes), C channels, B regions in a sample, R = S * B regions in all,
M cells listed region by region.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Rectangles(NamedTuple):
    """Regions as (S, B) integer tensors that address the rows of a `cell_table`."""

    first: Tensor
    pitch: Tensor
    height: Tensor
    width: Tensor

    def list_cells(self) -> tuple[Tensor, Tensor]:
        """Return the table row and the region of every covered cell, each (M,)."""
        first, pitch, height, width = (field.flatten() for field in self)
        size = height * width
        region = torch.repeat_interleave(size)
        place = torch.arange(region.shape[0], device=size.device) - (size.cumsum(0) - size)[region]
        width = width[region]
        return first[region] + place // width * pitch[region] + place % width, region


def cell_table(maps: Sequence[Tensor]) -> Tensor:
    """Stack (N, C, H, W) maps as one row of C values for each cell, in at least fp32."""
    table = torch.cat([m.permute(0, 2, 3, 1).flatten(0, 2) for m in maps])
    return table.to(torch.promote_types(table.dtype, torch.float32))


class Cells:
    """The (M, C) `values` of all regions end to end, with reductions from (M, C) to (R, C)."""

    def __init__(self, table: Tensor, rectangles: Rectangles) -> None:
        self.rows, self.region = rectangles.list_cells()
        self.values = table.index_select(0, self.rows)
        self.sizes = (rectangles.height * rectangles.width).reshape(-1, 1)
        self._shape = rectangles.first.shape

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


class Regions(ABC):
    """Feature maps with regions laid over them. Results are (S, C, B); an empty region gives 0."""

    def __init__(self, maps: Sequence[Tensor]) -> None:
        for each in maps:
            if each.ndim != 4 or 0 in each.shape[1:]:
                raise ValueError(f"expected (N, C, H, W) features, got shape {tuple(each.shape)}")
            if not each.is_floating_point():
                raise TypeError(f"expected floating-point features, got {each.dtype}")
        self.maps = list(maps)

    @abstractmethod
    def rectangles(self) -> Rectangles:
        """Locate every region."""

    def max(self) -> Tensor:
        """Return each region's maximum, from a fused kernel where there is one."""
        return self.reduce(lambda cells: cells.max(-1).values)

    def mean(self) -> Tensor:
        """Return each region's mean, from a fused kernel where there is one."""
        return self.reduce(lambda cells: cells.mean(-1))

    def cells(self) -> Cells:
        """List all cells at once, for a reduction that is built from sums and peaks."""
        return Cells(cell_table(self.maps), self.rectangles())

    def reduce(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """Pool in plain PyTorch: the reference path.

        `function` takes (regions, C, cells), a batch of regions of one size with their cells in
        row order, and reduces the last dimension. It never sees padding or an empty region.
        """
        table, rectangles = cell_table(self.maps), self.rectangles()
        rows, region = rectangles.list_cells()
        sizes = (rectangles.height * rectangles.width).flatten()
        by_size = sizes[region].argsort(stable=True)
        distinct, counts = sizes[sizes > 0].unique(return_counts=True)
        cells = table.index_select(0, rows[by_size])

        pooled = [cells[:0]]
        if len(distinct):
            groups = cells.split((distinct * counts).tolist())
            for size, group in zip(distinct.tolist(), groups, strict=True):
                batch = group.unflatten(0, (-1, size)).mT
                reduced = function(batch)
                if not isinstance(reduced, Tensor) or reduced.shape != batch.shape[:2]:
                    raise TypeError("a reduction must return one tensor, less the last dimension")
                pooled.append(reduced.to(table.dtype))
        result = table.new_zeros(len(sizes), table.shape[1])
        result = result.index_copy(0, region[by_size].unique_consecutive(), torch.cat(pooled))
        return result.unflatten(0, rectangles.first.shape).mT


class Grids(Regions):
    """Regions that are the same on every image of one map: spans of rows by spans of columns."""

    def __init__(self, input: Tensor) -> None:
        super().__init__([input])
        self.input = input

    @abstractmethod
    def spans(self) -> list[tuple[Tensor, Tensor]]:
        """Return, for each grid, the (2, n) starts and stops of its rows and of its columns."""

    def rectangles(self) -> Rectangles:
        images, _, height, width = self.input.shape
        grids = []
        for rows, columns in self.spans():
            (top, bottom), (left, right) = rows[..., None], columns[:, None]
            fields = torch.broadcast_tensors(top * width + left, bottom - top, right - left)
            grids.append(torch.stack(fields).flatten(1))
        corner, heights, widths = torch.cat(grids, 1)
        first = torch.arange(images, device=corner.device)[:, None] * (height * width) + corner
        pitch = torch.full_like(first, width)
        return Rectangles(first, pitch, heights.expand_as(first), widths.expand_as(first))
