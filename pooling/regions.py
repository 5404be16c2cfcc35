"""Where pooling looks: regions of feature maps, and the ways a reduction can read them.

Shapes: S samples (images, or boxes), C channels, B regions in a sample.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pooling.cells import Cells, cell_table, list_points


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
    def cells(self) -> Cells:
        """List all cells at once, for a reduction that is built from sums and peaks."""

    def fused(self, reduction: str, option: Tensor | None = None) -> Tensor | None:
        """Return a reduction of `kernels.job.Job` from a kernel, or None if there is none."""
        return None

    def max(self) -> Tensor:
        """Return each region's maximum, from a fused kernel where there is one."""
        if (pooled := self.fused("max")) is not None:
            return pooled
        cells = self.cells()
        return cells.arrange(cells.pick(cells.values, by=cells.values))

    def mean(self) -> Tensor:
        """Return each region's mean, from a fused kernel where there is one."""
        if (pooled := self.fused("mean")) is not None:
            return pooled
        cells = self.cells()
        return cells.arrange(cells.mean(cells.values))

    def reduce(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """Pool in plain PyTorch: the reference path.

        `function` takes (regions, C, cells), a batch of regions of one size with their cells in
        row order, and reduces the last dimension. It never sees padding or an empty region.
        """
        listed = self.cells()
        region, sizes = listed.region, listed.sizes.flatten()
        by_size = sizes[region].argsort(stable=True)
        distinct, counts = sizes[sizes > 0].unique(return_counts=True)
        cells = listed.values.index_select(0, by_size)

        pooled = [cells[:0]]
        if len(distinct):
            groups = cells.split((distinct * counts).tolist())
            for size, group in zip(distinct.tolist(), groups, strict=True):
                batch = group.unflatten(0, (-1, size)).mT
                reduced = function(batch)
                if not isinstance(reduced, Tensor) or reduced.shape != batch.shape[:2]:
                    raise TypeError("a reduction must return one tensor, less the last dimension")
                pooled.append(reduced.to(cells.dtype))
        result = cells.new_zeros(len(sizes), cells.shape[1])
        result = result.index_copy(0, region[by_size].unique_consecutive(), torch.cat(pooled))
        return listed.arrange(result)


class Grids(Regions):
    """Regions that are the same on every image of one map: spans of rows by spans of columns."""

    def __init__(self, input: Tensor, dilation: tuple[int, int] = (1, 1)) -> None:
        super().__init__([input])
        self.input, self.dilation = input, dilation

    @abstractmethod
    def spans(self) -> list[tuple[Tensor, Tensor]]:
        """Return, for each grid, the (2, n) first cells and counts of its rows and its columns."""

    def cells(self) -> Cells:
        images, _, height, width = self.input.shape
        grids = []
        for rows, columns in self.spans():
            (top, down), (left, across) = rows[..., None], columns[:, None]
            fields = torch.broadcast_tensors(top * width + left, down, across)
            grids.append(torch.stack(fields).flatten(1))
        corner, heights, widths = torch.cat(grids, 1)
        first = torch.arange(images, device=corner.device)[:, None] * (height * width) + corner
        heights, widths = heights.expand_as(first), widths.expand_as(first)
        region, y, x = list_points(heights, widths)
        rows = first.flatten()[region] + y * (self.dilation[0] * width) + x * self.dilation[1]
        return Cells(cell_table(self.maps).index_select(0, rows), region, heights * widths)
