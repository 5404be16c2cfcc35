"""The fused kernels as PyTorch operators, with autograd and shapes for the compiler."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pooling.geometry import count_bins, pairs

# Device type to kernel module. Every other device takes the reference path.
BACKENDS = {"cpu": "cpu"} | ({"cuda": "gpu"} if find_spec("triton") else {})


def _backend(tensor: Tensor) -> ModuleType:
    return import_module(f"pooling.kernels.{BACKENDS[tensor.device.type]}")


def flat_sizes(maps: list[Tensor]) -> list[int]:
    return [length for each in maps for length in each.shape[2:]]


@torch.library.custom_op("pooling::pool_bins", mutates_args=())
def pool_bins(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
    keep_winners: bool,
) -> tuple[Tensor, Tensor]:
    """Pool the bins of (K, 5) fp32 boxes, each from the map that `choice` names.

    Returns the (K, C, B) maxima or means, with channels adjacent in memory if `channels_last`,
    and the (K, B, C) cell of each maximum, which has no rows unless `keep_winners`.
    """
    arguments = maps, rois, choice, scales, grids, mean, channels_last, keep_winners
    pooled, winners = _backend(rois).forward(*arguments)
    return pooled, winners


@pool_bins.register_fake
def _(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
    keep_winners: bool,
) -> tuple[Tensor, Tensor]:
    return empty_outputs(maps[0], rois.shape[0], count_bins(grids), channels_last, keep_winners)


def empty_outputs(
    like: Tensor, boxes: int, bins: int, channels_last: bool, keep_winners: bool
) -> tuple[Tensor, Tensor]:
    channels = like.shape[1]
    winners = like.new_empty(boxes if keep_winners else 0, bins, channels, dtype=torch.int32)
    if channels_last:
        return like.new_empty(boxes, bins, channels).mT, winners
    return like.new_empty(boxes, channels, bins), winners


@torch.library.custom_op("pooling::pool_bins_backward", mutates_args=())
def pool_bins_backward(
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
    """Return the channels-last gradient of each map, summed in at least fp32."""
    arguments = grad, winners, rois, choice, images, sizes, scales, grids, mean
    return list(_backend(rois).backward(*arguments))


@pool_bins_backward.register_fake
def _(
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
    shapes = [(images, height, width, grad.shape[1]) for height, width in pairs(sizes)]
    return [grad.new_empty(shape).permute(0, 3, 1, 2) for shape in shapes]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    maps, rois, choice, scales, grids, mean, _, keep_winners = inputs
    if not (mean or keep_winners):
        raise ValueError("the gradient of max needs keep_winners=True")
    ctx.save_for_backward(output[1], rois, choice)
    ctx.options = maps[0].shape[0], flat_sizes(maps), scales, grids, mean
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, grad: Tensor | None, _: None) -> tuple[Any, ...]:
    if grad is None:
        return [None] * len(ctx.options[2]), *[None] * 7
    return pool_bins_backward(grad, *ctx.saved_tensors, *ctx.options), *[None] * 7


pool_bins.register_autograd(_differentiate, setup_context=_remember)
