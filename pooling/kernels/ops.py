"""The fused kernels as PyTorch operators, with autograd and shapes for the compiler."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from pooling.geometry import count_bins

# Device type to kernel module. Every other device takes the reference path.
BACKENDS = {"cpu": "cpu"} | ({"cuda": "gpu"} if find_spec("triton") else {})


def _backend(tensor: Tensor) -> ModuleType:
    return import_module(f"pooling.kernels.{BACKENDS[tensor.device.type]}")


@torch.library.custom_op("pooling::pool_bins", mutates_args=())
def pool_bins(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
) -> Tensor:
    """Pool the bins of (K, 5) fp32 boxes, each from the map that `choice` names.

    Returns the (K, C, B) maxima or means, with channels adjacent in memory if `channels_last`.
    """
    pooled: Tensor = _backend(rois).forward(maps, rois, choice, scales, grids, mean, channels_last)
    return pooled


@pool_bins.register_fake
def _(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
) -> Tensor:
    boxes, channels, bins = rois.shape[0], maps[0].shape[1], count_bins(grids)
    if channels_last:
        return maps[0].new_empty(boxes, bins, channels).mT
    return maps[0].new_empty(boxes, channels, bins)


@torch.library.custom_op("pooling::pool_bins_backward", mutates_args=())
def pool_bins_backward(
    grad: Tensor,
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
) -> list[Tensor]:
    """Return the channels-last gradient of each map, summed in at least fp32."""
    return list(_backend(rois).backward(grad, maps, rois, choice, scales, grids, mean))


@pool_bins_backward.register_fake
def _(grad: Tensor, maps: list[Tensor], *_: Any) -> list[Tensor]:
    return [grad.new_empty(each.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2) for each in maps]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    maps, rois, choice, *ctx.options, _ = inputs
    ctx.save_for_backward(*maps, rois, choice)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    *maps, rois, choice = ctx.saved_tensors
    return pool_bins_backward(grad, maps, rois, choice, *ctx.options), *[None] * 6


pool_bins.register_autograd(_differentiate, setup_context=_remember)
