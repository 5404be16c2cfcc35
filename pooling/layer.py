"""What the pooling modules and functions have in common."""

from collections.abc import Sequence

from torch import Tensor, nn

from pooling.geometry import memory_format
from pooling.reductions import ReductionLike, resolve

Size2d = int | Sequence[int]


class PoolingLayer(nn.Module):
    """A module that holds a reduction. One that is itself a module trains and saves with it."""

    def __init__(self, reduction: ReductionLike) -> None:
        super().__init__()
        resolve(reduction)  # Fail now, not at the first batch.
        self.reduction = reduction

    def extra_repr(self) -> str:
        options = {k: v for k, v in vars(self).items() if k != "training" and k[0] != "_"}
        return ", ".join(f"{name}={value!r}" for name, value in options.items())


def as_pair(name: str, size: Size2d, least: int = 1) -> tuple[int, int]:
    """Read a size given for both axes or for each."""
    values = tuple(size) if isinstance(size, Sequence) else (size,)
    if len(values) not in (1, 2) or any(value < least or value % 1 for value in values):
        raise ValueError(f"{name} must be one or two whole numbers of at least {least}, got {size}")
    return int(values[0]), int(values[-1])


def as_grid(pooled: Tensor, size: tuple[int, int], like: Tensor) -> Tensor:
    """Turn (samples, channels, regions) into a map in the memory format of `like`."""
    grid = pooled.reshape(pooled.shape[0], pooled.shape[1], *size)
    return grid.contiguous(memory_format=memory_format(like))
