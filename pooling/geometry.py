"""Which cells a box covers, in PyTorch. Each kernel repeats this fp32 arithmetic exactly.

Shapes: K boxes, B bins in a box. `rois` is (K, 5): image index, x1, y1, x2, y2. `grids` is flat:
rows, columns, rows, columns and so on.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pooling.kernels import FARTHEST

# A box is pooled from the finest map on which its mean side is under this many cells.
MOST_CELLS = 16


def pairs(flat: Sequence[int]) -> list[tuple[int, int]]:
    """Read a flat list two at a time: an operator's schema has no lists of pairs."""
    return list(zip(flat[::2], flat[1::2], strict=True))


def flat_sizes(maps: Sequence[Tensor]) -> list[int]:
    return [length for each in maps for length in each.shape[2:]]


def count_bins(grids: Sequence[int]) -> int:
    return sum(rows * columns for rows, columns in pairs(grids))


def snap(cells: Tensor) -> Tensor:
    """Round to whole cells with halves away from zero, unlike `torch.round`."""
    cells = cells.clamp(-FARTHEST, FARTHEST)
    whole = cells.trunc()
    return whole + (2 * (cells - whole)).trunc()


def choose_maps(boxes: Tensor, scales: Sequence[float]) -> Tensor:
    """Return the map of a fine-to-coarse pyramid that each of (K, 4) boxes is pooled from."""
    area = (boxes[:, 2:] - boxes[:, :2]).clamp(min=0).prod(1)
    choice = torch.zeros_like(area, dtype=torch.int64)
    for scale in scales[:-1]:
        choice = choice + (area >= (MOST_CELLS / scale) ** 2)
    return choice


def usable(rois: Tensor, images: int) -> Tensor:
    """Tell which boxes can be pooled. On the CPU, where looking is free, refuse the others."""
    good = rois.isfinite().all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < images)
    if rois.device.type == "cpu" and not good.all():
        row = int(good.int().argmin())
        raise ValueError(
            f"box {row} is {rois[row].tolist()}: it needs finite corners and an image index "
            f"from 0 to {images - 1}"
        )
    return good


def _spans(start: Tensor, end: Tensor, bins: int, length: Tensor) -> tuple[Tensor, Tensor]:
    """Cut one axis of each box into bins; return their (K, bins) starts and lengths."""
    extent = (end - start + 1).clamp(min=1).float()
    # A tensor divisor: CUDA would multiply by a scalar's reciprocal, which rounds differently.
    edges = torch.arange(bins + 1, device=start.device) * (extent / torch.full_like(extent, bins))
    low = (edges[:, :-1].floor().long() + start).clamp(min=0).minimum(length)
    high = (edges[:, 1:].ceil().long() + start).clamp(min=0).minimum(length)
    return low, high - low


@torch.library.custom_op("pooling::locate_bins", mutates_args=())
def locate_bins(
    rois: Tensor,
    choice: Tensor,
    images: int,
    sizes: list[int],
    scales: list[float],
    grids: list[int],
) -> Tensor:
    """Return the (4, K, B) fields of `Rectangles`, on maps whose flat heights and widths are given.

    It is an operator so that a compiler neither reorders its arithmetic nor drops its check.
    """
    good = usable(rois, images)[:, None]
    rois = torch.where(good, rois, 0)
    shapes = choice.new_tensor(pairs(sizes))
    rows = images * shapes.prod(1)
    height, width = shapes[choice].split(1, 1)
    origin = (rows.cumsum(0) - rows)[choice, None] + rois[:, :1].long() * height * width
    x1, y1, x2, y2 = snap(rois[:, 1:] * rois.new_tensor(scales)[choice, None]).long().split(1, 1)

    located = []
    for down, across in pairs(grids):
        top, heights = _spans(y1, y2, down, height)
        left, widths = _spans(x1, x2, across, width)
        first = (origin + top * width)[:, :, None] + left[:, None]
        fields = first, width[:, :, None], (heights * good)[:, :, None], widths[:, None]
        located.append(torch.stack(torch.broadcast_tensors(*fields)).flatten(2))
    return torch.cat(located, 2)


@locate_bins.register_fake
def _(
    rois: Tensor,
    choice: Tensor,
    images: int,
    sizes: list[int],
    scales: list[float],
    grids: list[int],
) -> Tensor:
    return choice.new_empty(4, rois.shape[0], count_bins(grids))
