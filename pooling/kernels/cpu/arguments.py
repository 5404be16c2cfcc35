"""The arrays that the loops work on. The loops check no bounds, so boxes are checked here."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pooling.kernels.cpu.jit import Array
from pooling.kernels.cpu.vectors import CACHE_LINE
from pooling.limits import check_rois, check_scales


class Boxes(NamedTuple):
    rois: Array  # (K, 5)
    cuts: Array  # (S, 3) each span's axis, its index, and the number of bins on that axis.
    bins: Array  # (B, 2) the spans of each bin's rows and of its columns.

    def new_spans(self) -> Array:
        return np.empty((len(self.cuts), 2), np.int64)


class Level(NamedTuple):
    """One of the maps, with the boxes that are pooled from it."""

    owned: Array
    features: Array  # (N, H, W, C)
    scale: np.float32


def prepare(
    maps: Sequence[Array], rois: Array, choice: Array, scales: Sequence[float], grids: Sequence[int]
) -> tuple[list[Level], Boxes]:
    if len({each.shape[::3] for each in maps}) != 1 or any(each.ndim != 4 for each in maps):
        raise ValueError("expected (N, H, W, C) maps that agree in N and C")
    if len(maps) != len(scales):
        raise ValueError(f"got {len(maps)} feature maps but {len(scales)} spatial scales")
    rois, choice = np.array(rois, np.float32, order="C"), np.array(choice, np.int64)
    if choice.ndim != 1 or rois.shape != (len(choice), 5):
        raise ValueError(f"expected (K, 5) rois and (K,) choice, got {rois.shape}, {choice.shape}")
    if ((choice < 0) | (choice >= len(maps))).any():
        raise ValueError(f"each choice of map must be from 0 to {len(maps) - 1}")
    check_rois(rois, len(maps[0]))
    levels = [
        Level(np.flatnonzero(choice == m), read_only(maps[m]), np.float32(scale))
        for m, scale in enumerate(check_scales(scales))
    ]
    return levels, Boxes(rois, *_lay_out(*grids))


def aligned(
    shape: tuple[int, ...], like: Array, allocate: Callable[..., Array] = np.empty
) -> Array:
    """Allocate with NumPy, whose huge pages spare most page faults, from a cache line's start."""
    size = math.prod(shape)
    spare = allocate(size + CACHE_LINE, like.dtype)
    start = -spare.ctypes.data % CACHE_LINE // like.itemsize
    return spare[start : start + size].reshape(shape)


def read_only(array: Array) -> Array:
    """Numba would compile apart for arrays that may be written and those that may not."""
    view = array.view()
    view.flags.writeable = False
    return view


@lru_cache(64)
def _lay_out(*grids: int) -> tuple[Array, Array]:
    if not grids or len(grids) % 2 or min(grids) < 1:
        raise ValueError(f"grids must be rows and columns of at least 1, got {list(grids)}")
    cuts: list[tuple[int, int, int]] = []
    bins: list[tuple[int, int]] = []
    for rows, columns in zip(grids[::2], grids[1::2], strict=True):
        bins += [(len(cuts) + i, len(cuts) + rows + j) for i, j in np.ndindex(rows, columns)]
        cuts += [(axis, i, n) for axis, n in enumerate((rows, columns)) for i in range(n)]
    return np.array(cuts, np.int64), np.array(bins, np.uint64)
