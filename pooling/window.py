"""Sliding-window pooling, called like `torch.nn.functional.max_pool2d` and `nn.MaxPool2d`."""

from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from pooling.layer import PoolingLayer, Size2d, as_grid, as_pair
from pooling.reductions import ReductionLike, pool
from pooling.regions import Grids

Pair = tuple[int, int]


def pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    reduction: ReductionLike = "max",
    *,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    training: bool = False,
) -> Tensor:
    """Reduce each window of a map. Padding moves the windows, and never counts as a value.

    Args:
        input: (N, C, H, W) or (C, H, W) features.
        kernel_size: the window's side, or its height and width.
        stride: the step between windows; `kernel_size` by default.
        padding: how far windows reach past each edge, at most half of `kernel_size`.
        reduction: a name, a `Reduction`, or a function that reduces the last dimension.
        dilation: the step between the cells of a window.
        ceil_mode: whether to keep a last window that runs over the edge.
        training: whether a random reduction draws or gives its expectation.
    """
    batch = input[None] if input.ndim == 3 else input
    windows = Windows(batch, *_check(kernel_size, stride, padding, dilation), ceil_mode)
    pooled = as_grid(pool(windows, reduction, training), windows.count, like=batch)
    return pooled[0] if input.ndim == 3 else pooled


class Pool2d(PoolingLayer):
    """See `pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        reduction: ReductionLike = "max",
        *,
        dilation: Size2d = 1,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(reduction)
        self.kernel_size, self.stride, self.padding, self.dilation = _check(
            kernel_size, stride, padding, dilation
        )
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        options = self.kernel_size, self.stride, self.padding, self.reduction
        return pool2d(
            input,
            *options,
            dilation=self.dilation,
            ceil_mode=self.ceil_mode,
            training=self.training,
        )


class Windows(Grids):
    def __init__(
        self,
        input: Tensor,
        kernel: Pair,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        ceil_mode: bool,
    ) -> None:
        super().__init__(input, dilation)
        self.kernel, self.stride, self.padding, self.ceil_mode = kernel, stride, padding, ceil_mode
        self.count = self._count(0), self._count(1)
        if self.count[0] < 1 or self.count[1] < 1:
            raise ValueError(f"a {kernel} window does not fit a {tuple(input.shape[2:])} map")

    def spans(self) -> list[tuple[Tensor, Tensor]]:
        return [(self._slide(0), self._slide(1))]

    def fused(self, reduction: str, option: Tensor | None = None) -> Tensor | None:
        if self.ceil_mode and torch.onnx.is_in_onnx_export():
            return None  # The export would count the last window as the example's size does.
        window = self.input, self.kernel, self.stride, self.padding
        if reduction == "max":
            return functional.max_pool2d(*window, self.dilation, self.ceil_mode).flatten(2)
        if reduction == "mean" and self.dilation == (1, 1):
            return functional.avg_pool2d(*window, self.ceil_mode, False).flatten(2)
        return None

    def _count(self, axis: int) -> int:
        length, step, padding = self.input.shape[2 + axis], self.stride[axis], self.padding[axis]
        room = length + 2 * padding - self.dilation[axis] * (self.kernel[axis] - 1) - 1
        if not self.ceil_mode:
            return room // step + 1
        last = torch.sym_min((room + step - 1) // step, (length + padding - 1) // step)
        return cast(int, last + 1)

    def _slide(self, axis: int) -> Tensor:
        device, gap = self.input.device, self.dilation[axis]
        starts = (
            torch.arange(self.count[axis], device=device) * self.stride[axis] - self.padding[axis]
        )
        cells = starts[:, None] + gap * torch.arange(self.kernel[axis], device=device)
        inside = (cells >= 0) & (cells < self.input.shape[2 + axis])
        return torch.stack([starts + gap * (cells < 0).sum(1), inside.sum(1)])


def _check(
    kernel_size: Size2d, stride: Size2d | None, padding: Size2d, dilation: Size2d
) -> tuple[Pair, Pair, Pair, Pair]:
    kernel, margin = as_pair("kernel_size", kernel_size), as_pair("padding", padding, least=0)
    if 2 * margin[0] > kernel[0] or 2 * margin[1] > kernel[1]:
        raise ValueError(f"padding {margin} is more than half of kernel_size {kernel}")
    step = kernel if stride is None else as_pair("stride", stride)
    return kernel, step, margin, as_pair("dilation", dilation)
