"""The GPU backend: one Triton launch for all maps and grids, with no wait for the device."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pooling.geometry import count_bins, locate_bins, pairs
from pooling.kernels.gpu_programs import visit_bins
from pooling.kernels.ops import empty_outputs, flat_sizes
from pooling.regions import Rectangles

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
    keep_winners: bool,
) -> tuple[Tensor, Tensor]:
    pooled, winners = empty_outputs(maps[0], len(rois), count_bins(grids), True, keep_winners)
    maps = [each.contiguous(memory_format=torch.channels_last) for each in maps]
    options = {"MEAN": mean, "BACKWARD": False, "KEEP_WINNERS": keep_winners}
    _launch(maps, rois, choice, pooled, winners, scales, grids, options)
    return (pooled if channels_last else pooled.contiguous()), winners


def backward(
    grad: Tensor,
    winners: Tensor,
    rois: Tensor,
    choice: Tensor,
    images: int,
    sizes: list[int],
    scales: list[float],
    grids: list[int],
    mean: bool,
) -> list[Tensor]:
    wide = torch.promote_types(grad.dtype, torch.float32)
    sums = [grad.new_zeros(images, *size, grad.shape[1], dtype=wide) for size in pairs(sizes)]
    maps, values = [each.permute(0, 3, 1, 2) for each in sums], grad.mT.contiguous()
    if torch.are_deterministic_algorithms_enabled():
        bins = Rectangles(*locate_bins(rois, choice, images, sizes, scales, grids))
        _add_in_order(sums, bins, values.to(wide), None if mean else winners)
    else:
        options = {"MEAN": mean, "BACKWARD": True, "KEEP_WINNERS": False}
        _launch(maps, rois, choice, values, winners, scales, grids, options)
    return [each.to(grad.dtype) for each in maps]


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
    rois: Tensor,
    choice: Tensor,
    values: Tensor,
    winners: Tensor,
    scales: list[float],
    grids: list[int],
    options: dict[str, bool],
) -> None:
    if not len(rois):
        return
    images, channels = maps[0].shape[:2]
    fixed = constants(channels, scales, grids, values.dtype == torch.float64) | options
    programs = len(rois) * fixed["ROWS"], triton.cdiv(channels, fixed["BLOCK"])
    tensors = rois.contiguous(), choice.contiguous(), values, winners
    warps = max(fixed["BLOCK"] // WARP_CHANNELS, 1)
    with torch.cuda.device_of(values):
        visit_bins[programs](
            tuple(maps),
            tuple(flat_sizes(maps)),
            *tensors,
            images,
            channels,
            **fixed,
            num_warps=warps,
        )


def _add_in_order(
    sums: list[Tensor], bins: Rectangles, grad: Tensor, winners: Tensor | None
) -> None:
    """Add the (K, B, C) `grad` to the (N, H, W, C) `sums` without atomics, whose order varies."""
    rows, region = bins.list_cells()
    grad = grad.flatten(0, 1)
    for each in sums:
        table = each.flatten(0, 2)
        here = (rows >= 0) & (rows < len(table))
        row, source = rows[here], region[here]
        if winners is None:
            share = grad[source] / (bins.height * bins.width).flatten()[source, None]
        else:
            won = winners.flatten(0, 1)[source] == row[:, None] % (each.shape[1] * each.shape[2])
            share = torch.where(won, grad[source], 0)
        table.index_add_(0, row, share)
        rows = rows - len(table)
