"""The bins of boxes as regions: whole cells for RoI pooling, and samples for RoIAlign.

Shapes: K boxes, B bins in a box, M values listed bin by bin.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from pooling import geometry, levels
from pooling.cells import Cells, cell_table, list_points
from pooling.kernels.backends import has_kernels
from pooling.kernels.job import Job
from pooling.kernels.ops import pool_bins
from pooling.limits import check_scales
from pooling.regions import Regions

Boxes = Tensor | Sequence[Tensor]


class BoxBins(Regions):
    """Each box cut into one or more grids, on the map that suits its size.

    Bins hold whole cells, or bilinear samples if a `sampling_ratio` is given.
    """

    def __init__(
        self,
        maps: Sequence[Tensor],
        boxes: Boxes,
        grids: list[int],
        scales: Sequence[float],
        *,
        channels_last: bool = False,
        sampling_ratio: int | None = None,
        aligned: bool = False,
        choose_maps: Callable[[Tensor, list[float]], Tensor] = levels.choose_maps,
    ) -> None:
        super().__init__(maps)
        self.scales = check_scales(scales)
        if len(maps) != len(scales):
            raise ValueError(f"got {len(maps)} feature maps but {len(scales)} spatial scales")
        kinds = [(each.shape[:2], each.dtype, each.device) for each in maps]
        if any(kind != kinds[0] for kind in kinds[1:]):
            raise ValueError("feature maps must agree in batch size, channels, dtype and device")
        self.rois = _as_rois(boxes, maps[0].device)
        self.choice = choose_maps(self.rois[:, 1:], self.scales)
        self.grids, self.channels_last = grids, channels_last
        self.sampling_ratio, self.aligned = sampling_ratio, aligned

    def fused(self, reduction: str, option: Tensor | None = None) -> Tensor | None:
        if torch.onnx.is_in_onnx_export() or not has_kernels(self.rois.device):
            return None
        bins = self.scales, self.grids, self.sampling_ratio, self.aligned
        job = Job(self.maps, self.rois, self.choice, option, *bins, reduction)
        return pool_bins(*job, self.channels_last)

    def cells(self) -> Cells:
        images, table = self.maps[0].shape[0], cell_table(self.maps)
        good = geometry.usable(self.rois, images)[:, None]
        rois = torch.where(good, self.rois, 0)
        places, before = [], 0
        for each in self.maps:
            places.append(_stack(self.choice, before, each.shape[2], each.shape[3]))
            before = before + images * each.shape[2] * each.shape[3]
        origin, height, width = torch.stack(places)[self.choice].split(1, 1)
        origin = origin + rois[:, :1].long() * height * width
        x1, y1, x2, y2 = (rois[:, 1:] * rois.new_tensor(self.scales)[self.choice, None]).split(1, 1)

        cut: Callable[..., tuple[Tensor, ...]] = geometry.cut_cells
        if self.sampling_ratio is not None:
            cut = partial(geometry.cut_samples, ratio=self.sampling_ratio, aligned=self.aligned)
        grids = []
        for rows, columns in geometry.pairs(self.grids):
            down, across = cut(y1, y2, rows, height), cut(x1, x2, columns, width)
            fields = [each[:, :, None] for each in (origin, height, width, *down)]
            fields += [each[:, None] for each in across]
            grids.append([each.expand(-1, rows, columns).flatten(1) for each in fields])
        # Each field is (K, B). Those of an axis end with its count of points.
        bins = [torch.cat(each, 1) for each in zip(*grids, strict=True)]
        heights, widths = bins[2 + len(down)] * good, bins[-1]
        region, y, x = list_points(heights, widths)
        read = _read_cells if self.sampling_ratio is None else _read_samples
        values = read(table, y, x, [each.flatten()[region] for each in bins])
        return Cells(values, region, heights * widths)


def _read_cells(table: Tensor, y: Tensor, x: Tensor, bins: list[Tensor]) -> Tensor:
    origin, _, width, top, _, left, _ = bins
    return table.index_select(0, origin + (top + y) * width + left + x)


def _read_samples(table: Tensor, y: Tensor, x: Tensor, bins: list[Tensor]) -> Tensor:
    origin, height, width, top, tall, rows, left, wide, columns = bins
    above, below, down, on_rows = geometry.neighbours(top + (y + 0.5) * tall / rows, height)
    before, after, across, on_columns = geometry.neighbours(
        left + (x + 0.5) * wide / columns, width
    )
    values = sum(
        (dy * dx)[:, None] * table.index_select(0, origin + row * width + column)
        for row, dy in ((above, 1 - down), (below, down))
        for column, dx in ((before, 1 - across), (after, across))
    )
    return torch.where((on_rows & on_columns)[:, None], values, 0)


def _stack(like: Tensor, *numbers: int) -> Tensor:
    """Make a tensor of sizes that stay variable in an exported graph."""
    return torch.stack([like.new_full((), number) for number in numbers])


def _as_rois(boxes: Boxes, device: torch.device) -> Tensor:
    """Return (K, 5) fp32 rows of image index and corners."""
    if isinstance(boxes, Tensor):
        if boxes.ndim != 2 or boxes.shape[1] != 5:
            raise ValueError(f"a tensor of boxes must be (K, 5), got shape {tuple(boxes.shape)}")
        rois = boxes.float()
    elif any(each.ndim != 2 or each.shape[1] != 4 for each in boxes):
        raise ValueError("a list of boxes must hold one (L, 4) tensor for each image")
    else:
        rows = [pad(each.float(), (1, 0), value=image) for image, each in enumerate(boxes)]
        rois = torch.cat(rows) if rows else torch.empty(0, 5, dtype=torch.float32, device=device)
    if rois.device != device:
        raise ValueError(f"the boxes are on {rois.device} but the features are on {device}")
    return rois.detach()
