"""The GPU backend: one Triton launch for all maps and grids, with no wait for the device."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pooling.geometry import count_bins, flat_sizes, locate_bins
from pooling.kernels.gpu_programs import visit_bins
from pooling.regions import Cells, Rectangles, cell_table

# Four channels a thread make 128-bit loads of fp32.
WARP_CHANNELS, MOST_CHANNELS = 128, 512


def forward(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
) -> Tensor:
    pooled = maps[0].new_empty(len(rois), count_bins(grids), maps[0].shape[1])
    _launch(maps, maps, rois, choice, pooled, scales, grids, MEAN=mean, BACKWARD=False)
    return (pooled.mT if channels_last else pooled.mT.contiguous()).detach()


def backward(
    grad: Tensor,
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
) -> list[Tensor]:
    wide = torch.promote_types(grad.dtype, torch.float32)
    shapes, values = [each.permute(0, 2, 3, 1).shape for each in maps], grad.mT.contiguous()
    if torch.are_deterministic_algorithms_enabled():
        bins = locate_bins(rois, choice, len(maps[0]), flat_sizes(maps), scales, grids)
        table = _add_in_order(cell_table(maps), Rectangles(*bins), values.to(wide), mean)
        parts = table.flatten().split([shape.numel() for shape in shapes])
        sums = [part.view(shape).clone() for part, shape in zip(parts, shapes, strict=True)]
    else:
        sums = [grad.new_zeros(shape, dtype=wide) for shape in shapes]
        _launch(maps, sums, rois, choice, values, scales, grids, MEAN=mean, BACKWARD=True)
    return [each.to(grad.dtype).permute(0, 3, 1, 2) for each in sums]


def constants(channels: int, scales: list[float], grids: list[int], wide: bool) -> dict[str, Any]:
    """Return the compile-time arguments that follow from shapes."""
    return {
        "SCALES": tuple(scales),
        "GRIDS": tuple(grids),
        "ROWS": sum(grids[::2]),
        "BINS": count_bins(grids),
        "WIDE": tl.float64 if wide else tl.float32,
        "BLOCK": min(max(triton.next_power_of_2(channels), 32), MOST_CHANNELS),
    }


def _launch(
    maps: list[Tensor],
    sums: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    values: Tensor,
    scales: list[float],
    grids: list[int],
    **options: bool,
) -> None:
    if not len(rois):
        return
    images, channels = maps[0].shape[:2]
    fixed = constants(channels, scales, grids, values.dtype == torch.float64) | options
    programs = len(rois) * fixed["ROWS"], triton.cdiv(channels, fixed["BLOCK"])
    with torch.cuda.device_of(values):
        visit_bins[programs](
            tuple(each.permute(0, 2, 3, 1).contiguous() for each in maps),
            tuple(sums),
            tuple(flat_sizes(maps)),
            rois.contiguous(),
            choice.contiguous(),
            values,
            images,
            channels,
            **fixed,
            num_warps=max(fixed["BLOCK"] // WARP_CHANNELS, 1),
        )


def _add_in_order(table: Tensor, bins: Rectangles, grad: Tensor, mean: bool) -> Tensor:
    """Return the gradient of a cell table for a (K, B, C) `grad`, without atomics."""
    cells = Cells(table, bins)
    share = cells.spread(grad.flatten(0, 1))
    if mean:
        share = share / cells.spread(cells.sizes)
    else:
        share = torch.where(cells.first_peak(cells.values), share, 0)
    return torch.zeros_like(table).index_add_(0, cells.rows, share)
