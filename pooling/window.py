"""Sliding-window pooling, called like `torch.nn.functional.max_pool2d` and `nn.MaxPool2d`."""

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
        ceil_mode: whether to keep a last window that runs over the edge.
        training: whether a random reduction draws or gives its expectation.
    """
    batch = input[None] if input.ndim == 3 else input
    windows = Windows(batch, *_check(kernel_size, stride, padding), ceil_mode)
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
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(reduction)
        self.kernel_size, self.stride, self.padding = _check(kernel_size, stride, padding)
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        options = self.kernel_size, self.stride, self.padding, self.reduction
        return pool2d(input, *options, ceil_mode=self.ceil_mode, training=self.training)


class Windows(Grids):
    def __init__(
        self, input: Tensor, kernel: Pair, stride: Pair, padding: Pair, ceil_mode: bool
    ) -> None:
        super().__init__(input)
        self.kernel, self.stride, self.padding, self.ceil_mode = kernel, stride, padding, ceil_mode
        self.count = self._count(0), self._count(1)
        if min(self.count) < 1:
            raise ValueError(f"a {kernel} window does not fit a {tuple(input.shape[2:])} map")

    def spans(self) -> list[tuple[Tensor, Tensor]]:
        return [(self._slide(0), self._slide(1))]

    def max(self) -> Tensor:
        window = self.kernel, self.stride, self.padding
        pooled: Tensor = functional.max_pool2d(self.input, *window, ceil_mode=self.ceil_mode)
        return pooled.flatten(2)

    def mean(self) -> Tensor:
        window = self.kernel, self.stride, self.padding, self.ceil_mode
        return functional.avg_pool2d(self.input, *window, count_include_pad=False).flatten(2)

    def _count(self, axis: int) -> int:
        length, step, padding = self.input.shape[2 + axis], self.stride[axis], self.padding[axis]
        room = length + 2 * padding - self.kernel[axis]
        if not self.ceil_mode:
            return room // step + 1
        return min((room + step - 1) // step, (length + padding - 1) // step) + 1

    def _slide(self, axis: int) -> Tensor:
        places = torch.arange(self.count[axis], device=self.input.device)
        starts = places * self.stride[axis] - self.padding[axis]
        edges = torch.stack([starts, starts + self.kernel[axis]])
        return edges.clamp(0, self.input.shape[2 + axis])


def _check(kernel_size: Size2d, stride: Size2d | None, padding: Size2d) -> tuple[Pair, Pair, Pair]:
    kernel, margin = as_pair("kernel_size", kernel_size), as_pair("padding", padding, least=0)
    if 2 * margin[0] > kernel[0] or 2 * margin[1] > kernel[1]:
        raise ValueError(f"padding {margin} is more than half of kernel_size {kernel}")
    return kernel, kernel if stride is None else as_pair("stride", stride), margin
