"""Where the bins of boxes lie, in PyTorch. Each kernel repeats this fp32 arithmetic exactly.

Shapes: K boxes, B bins in a box. `rois` is (K, 5): image index, x1, y1, x2, y2. `grids` is flat:
rows, columns, rows, columns and so on.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pooling.limits import FARTHEST, SPARE_SAMPLES, check_rois


def pairs(flat: Sequence[int]) -> list[tuple[int, int]]:
    """Read a flat list two at a time: an operator's schema has no lists of pairs."""
    return list(zip(flat[::2], flat[1::2], strict=True))


def count_bins(grids: Sequence[int]) -> int:
    return sum(rows * columns for rows, columns in pairs(grids))


def memory_format(input: Tensor) -> torch.memory_format:
    last = not input.is_contiguous() and input.is_contiguous(memory_format=torch.channels_last)
    return torch.channels_last if last else torch.contiguous_format


def snap(cells: Tensor) -> Tensor:
    """Round to whole cells with halves away from zero, unlike `torch.round`."""
    cells = cells.clamp(-FARTHEST, FARTHEST)
    whole = cells.long().to(cells.dtype)
    return whole + (2 * (cells - whole)).long().to(cells.dtype)


def cut_cells(low: Tensor, high: Tensor, bins: int, length: Tensor) -> tuple[Tensor, Tensor]:
    """Cut (K, 1) sides of boxes as RoI pooling does: (K, bins) first cells and counts of cells."""
    start = snap(low).long()
    extent = (snap(high).long() - start + 1).clamp(min=1).float()
    edges = torch.arange(bins + 1, device=start.device) * _divide(extent, bins)
    first = (edges[:, :-1].floor().long() + start).clamp(min=0).minimum(length)
    last = (edges[:, 1:].ceil().long() + start).clamp(min=0).minimum(length)
    return first, last - first


def cut_samples(
    low: Tensor, high: Tensor, bins: int, length: Tensor, ratio: int, aligned: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Cut (K, 1) sides as RoIAlign does: (K, bins) starts, and (K, 1) sizes and sample counts."""
    low, high = (each.clamp(-FARTHEST, FARTHEST) - 0.5 * aligned for each in (low, high))
    size = _divide(high - low if aligned else (high - low).clamp(min=1), bins)
    adaptive = size.ceil().long().clamp(min=0).minimum(2 * length + SPARE_SAMPLES)
    count = torch.full_like(adaptive, ratio) if ratio > 0 else adaptive
    return low + torch.arange(bins, device=low.device) * size, size, count


def neighbours(at: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the cells around samples, the latter's share, and whether a sample is on the map."""
    inside = (at >= -1) & (at <= length)
    at = at.clamp(min=0).minimum((length - 1).float())
    before = at.long().minimum(length - 1)
    return before, (before + 1).minimum(length - 1), at - before, inside


def usable(rois: Tensor, images: int) -> Tensor:
    """Tell which boxes can be pooled. On the CPU, where looking is free, refuse the others."""
    good = rois.isfinite().all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < images)
    return good if torch.onnx.is_in_onnx_export() else good & _refuse_bad(rois, images)


@torch.library.custom_op("pooling::refuse_bad_boxes", mutates_args=())
def _refuse_bad(rois: Tensor, images: int) -> Tensor:
    """An operator with a result, so that a compiler neither traces nor drops the check."""
    if rois.device.type == "cpu":
        check_rois(rois.numpy(), images)
    return rois.new_ones((), dtype=torch.bool)


@_refuse_bad.register_fake
def _(rois: Tensor, images: int) -> Tensor:
    return rois.new_empty((), dtype=torch.bool)


def _divide(extent: Tensor, bins: int) -> Tensor:
    """In fp64, which rounds right even where a GPU or a compiler multiplies by the reciprocal."""
    return (extent.double() / bins).float()
