"""What the pooling modules and functions have in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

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


def is_channels_last(input: Tensor) -> bool:
    return not input.is_contiguous() and input.is_contiguous(memory_format=torch.channels_last)


def as_grid(pooled: Tensor, size: tuple[int, int], like: Tensor) -> Tensor:
    """Turn (samples, channels, regions) into a map in the memory format of `like`."""
    layout = torch.channels_last if is_channels_last(like) else torch.contiguous_format
    return pooled.unflatten(2, size).contiguous(memory_format=layout)
