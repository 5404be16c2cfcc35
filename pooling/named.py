"""`pool2d` and `Pool2d` under the name of each reduction."""

from torch import Tensor

from pooling.layer import Size2d
from pooling.reductions import Avg, Lp, Max, Mixed, Stochastic
from pooling.window import Pool2d, pool2d


def avg_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    training: bool = False,
) -> Tensor:
    """The mean of each window. Padding is not counted."""
    return pool2d(input, kernel_size, stride, padding, Avg(), training=training)


class AvgPool2d(Pool2d):
    """See `avg_pool2d`."""

    def __init__(
        self, kernel_size: Size2d, stride: Size2d | None = None, padding: Size2d = 0
    ) -> None:
        super().__init__(kernel_size, stride, padding, Avg())


def max_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    training: bool = False,
) -> Tensor:
    """The maximum of each window."""
    return pool2d(input, kernel_size, stride, padding, Max(), training=training)


class MaxPool2d(Pool2d):
    """See `max_pool2d`."""

    def __init__(
        self, kernel_size: Size2d, stride: Size2d | None = None, padding: Size2d = 0
    ) -> None:
        super().__init__(kernel_size, stride, padding, Max())


def mixed_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    weight: float | None = None,
    training: bool = False,
) -> Tensor:
    """A random or fixed blend of each window's maximum and mean; see `Mixed`."""
    return pool2d(input, kernel_size, stride, padding, Mixed(weight), training=training)


class MixedPool2d(Pool2d):
    """See `mixed_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        *,
        weight: float | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, Mixed(weight))


def lp_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    p: float = 2.0,
    training: bool = False,
) -> Tensor:
    """The power mean of each window; see `Lp`."""
    return pool2d(input, kernel_size, stride, padding, Lp(p), training=training)


class LpPool2d(Pool2d):
    """See `lp_pool2d`."""

    def __init__(
        self,
        kernel_size: Size2d,
        stride: Size2d | None = None,
        padding: Size2d = 0,
        *,
        p: float = 2.0,
    ) -> None:
        super().__init__(kernel_size, stride, padding, Lp(p))


def stochastic_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    *,
    training: bool = False,
) -> Tensor:
    """A cell drawn from each window, or its expectation; see `Stochastic`."""
    return pool2d(input, kernel_size, stride, padding, Stochastic(), training=training)


class StochasticPool2d(Pool2d):
    """See `stochastic_pool2d`."""

    def __init__(
        self, kernel_size: Size2d, stride: Size2d | None = None, padding: Size2d = 0
    ) -> None:
        super().__init__(kernel_size, stride, padding, Stochastic())
