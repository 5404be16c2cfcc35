"""`pool2d` and `Pool2d` under the name of each reduction, with arguments in PyTorch's order."""

from typing import Any

from torch import Tensor
from torch.nn import functional

from pooling.layer import Size2d
from pooling.reductions import Avg, Lp, Max, Mixed, Stochastic
from pooling.window import Pool2d, pool2d


def avg_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    ceil_mode: bool = False,
    *,
    dilation: Size2d = 1,
    training: bool = False,
) -> Tensor:
    """The mean of each window. Padding is not counted."""
    window = kernel_size, stride, padding
    return pool2d(input, *window, Avg(), dilation=dilation, ceil_mode=ceil_mode, training=training)


class AvgPool2d(Pool2d):
    """See `avg_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        ceil_mode: bool = False,
        *,
        dilation: Size2d = 1,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, Avg(), dilation=dilation, ceil_mode=ceil_mode
        )


def max_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    training: bool = False,
) -> Any:
    """The maximum of each window; with `return_indices`, also its place, for `max_unpool2d`."""
    window = kernel_size, stride, padding
    if return_indices:
        sizes: Any = *window, dilation, ceil_mode
        return functional.max_pool2d_with_indices(input, *sizes)
    return pool2d(input, *window, Max(), dilation=dilation, ceil_mode=ceil_mode, training=training)


class MaxPool2d(Pool2d):
    """See `max_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        dilation: Size2d = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, Max(), dilation=dilation, ceil_mode=ceil_mode
        )
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        if not self.return_indices:
            return super().forward(input)
        window = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return max_pool2d(input, *window, return_indices=True)


def mixed_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    weight: float | Tensor | None = None,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    training: bool = False,
) -> Tensor:
    """A random, fixed or learned blend of each window's maximum and mean; see `Mixed`."""
    window = kernel_size, stride, padding
    return pool2d(
        input, *window, Mixed(weight), dilation=dilation, ceil_mode=ceil_mode, training=training
    )


class MixedPool2d(Pool2d):
    """See `mixed_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        *,
        weight: float | Tensor | None = None,
        dilation: Size2d = 1,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, Mixed(weight), dilation=dilation, ceil_mode=ceil_mode
        )


def lp_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    p: float | Tensor = 2.0,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    training: bool = False,
) -> Tensor:
    """The power mean of each window; see `Lp`."""
    window = kernel_size, stride, padding
    return pool2d(input, *window, Lp(p), dilation=dilation, ceil_mode=ceil_mode, training=training)


class LpPool2d(Pool2d):
    """See `lp_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        *,
        p: float | Tensor = 2.0,
        dilation: Size2d = 1,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, Lp(p), dilation=dilation, ceil_mode=ceil_mode
        )


def stochastic_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    training: bool = False,
) -> Tensor:
    """A cell drawn from each window, or its expectation; see `Stochastic`."""
    window = kernel_size, stride, padding
    return pool2d(
        input, *window, Stochastic(), dilation=dilation, ceil_mode=ceil_mode, training=training
    )


class StochasticPool2d(Pool2d):
    """See `stochastic_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        *,
        dilation: Size2d = 1,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, Stochastic(), dilation=dilation, ceil_mode=ceil_mode
        )
