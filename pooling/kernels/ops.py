"""The fused kernels as PyTorch operators, with autograd and shapes for the compiler."""

from typing import Any

import torch
from torch import Tensor

from pooling.geometry import count_bins, memory_format
from pooling.kernels.backends import backend
from pooling.kernels.job import Job

_JOB = (
    "Tensor[] maps, Tensor rois, Tensor choice, Tensor? option, float[] scales, int[] grids, "
    "int? sampling_ratio, bool aligned, str reduction"
)


@torch.library.custom_op(
    "pooling::pool_bins", mutates_args=(), schema=f"({_JOB}, bool channels_last) -> Tensor"
)
def pool_bins(*arguments: Any) -> Tensor:
    """Pool a `Job` to (K, C, B), with channels adjacent in memory if `channels_last`."""
    job, channels_last = Job(*arguments[:-1]), arguments[-1]
    # Detached, or autograd would take it for a view and forbid changing it in place.
    return backend(job.rois.device).forward(job, channels_last).detach()


@pool_bins.register_fake
def _(*arguments: Any) -> Tensor:
    job, channels_last = Job(*arguments[:-1]), arguments[-1]
    boxes, channels, bins = job.rois.shape[0], job.maps[0].shape[1], count_bins(job.grids)
    if channels_last:
        return job.maps[0].new_empty(boxes, bins, channels).mT
    return job.maps[0].new_empty(boxes, channels, bins)


@torch.library.custom_op(
    "pooling::pool_bins_backward",
    mutates_args=(),
    schema=f"(Tensor grad, bool learns_p, {_JOB}) -> Tensor[]",
)
def pool_bins_backward(grad: Tensor, learns_p: bool, *arguments: Any) -> list[Tensor]:
    """Return each map's gradient, summed in at least fp32, and last p's, or 0 if not wanted."""
    job = Job(*arguments)
    sums, grad_p = backend(grad.device).backward(job, grad, learns_p)
    grads = [
        each.contiguous(memory_format=memory_format(like)).to(grad.dtype)
        for each, like in zip(sums, job.maps, strict=True)
    ]
    return [*grads, grad_p]


@pool_bins_backward.register_fake
def _(grad: Tensor, learns_p: bool, maps: list[Tensor], *_: Any) -> list[Tensor]:
    grads = [torch.empty_like(each, memory_format=memory_format(each)) for each in maps]
    return [*grads, grad.new_empty((), dtype=torch.float64)]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    maps, rois, choice, option, *ctx.settings, _ = inputs
    ctx.save_for_backward(*maps, rois, choice, option)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    *maps, rois, choice, option = ctx.saved_tensors
    learns_p = ctx.needs_input_grad[3]
    *grads, grad_p = pool_bins_backward(grad, learns_p, maps, rois, choice, option, *ctx.settings)
    return grads, None, None, grad_p.to(option.dtype) if learns_p else None, *[None] * 6


pool_bins.register_autograd(_differentiate, setup_context=_remember)
