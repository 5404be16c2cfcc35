"""Numba loops over channels-last maps. The channel loop is innermost, so it vectorises.

Shapes: N images, H by W cells, C channels, K boxes, B bins in a box.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from pooling.geometry import FARTHEST

Array = NDArray[Any]


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile without Numba's thread pool, whose default aborts when two threads call in."""
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return numba.njit(function, nogil=True, error_model="numpy")


_inlined = numba.njit(inline="always")


@_inlined
def _snap(cells: np.float32) -> int:
    # Adding a half to an fp32 value in fp64 cannot carry it over a whole number by rounding.
    bounded = min(max(np.float64(cells), -FARTHEST), FARTHEST)
    return int(bounded + math.copysign(0.5, bounded))


@_inlined
def _span(start: int, end: int, index: int, bins: int, length: int) -> tuple[int, int]:
    size = np.float32(max(end - start + 1, 1)) / np.float32(bins)
    low = math.floor(np.float32(index) * size) + start
    high = math.ceil(np.float32(index + 1) * size) + start
    return min(max(low, 0), length), min(max(high, 0), length)


@_compiled
def _locate(
    roi: Array, scale: np.float32, grids: Array, height: int, width: int, to: Array
) -> None:
    """Write the top, bottom, left and right of each of a box's bins to the (B, 4) `to`."""
    x1, y1 = _snap(roi[1] * scale), _snap(roi[2] * scale)
    x2, y2 = _snap(roi[3] * scale), _snap(roi[4] * scale)
    b = 0
    for g in range(len(grids)):
        for row in range(grids[g, 0]):
            top, bottom = _span(y1, y2, row, grids[g, 0], height)
            for column in range(grids[g, 1]):
                to[b, 0], to[b, 1] = top, bottom
                to[b, 2], to[b, 3] = _span(x1, x2, column, grids[g, 1], width)
                b += 1


@_compiled
def _max(image: Array, bins: Array, out: Array) -> None:
    """Pool one (H, W, C) image into (B, C). Max is idempotent, so cells go four at a time."""
    for b in range(len(bins)):
        top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
        if top == bottom or left == right:
            for c in range(out.shape[1]):
                out[b, c] = 0
            continue
        for c in range(out.shape[1]):
            out[b, c] = -np.inf
        for y in range(top, bottom):
            for x in range(left, right):
                for c in range(out.shape[1]):
                    value, best = image[y, x, c], out[b, c]
                    out[b, c] = value if (value > best) | (value != value) else best


@_compiled
def _max_with_winners(image: Array, bins: Array, out: Array, winners: Array) -> None:
    for b in range(len(bins)):
        top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
        empty = top == bottom or left == right
        for c in range(out.shape[1]):
            out[b, c] = 0 if empty else -np.inf
            winners[b, c] = -1 if empty else top * image.shape[1] + left
        for y in range(top, bottom):
            for x in range(left, right):
                cell = np.int32(y * image.shape[1] + x)
                for c in range(out.shape[1]):
                    value, best, winner = image[y, x, c], out[b, c], winners[b, c]
                    better = (value > best) | (value != value)
                    out[b, c] = value if better else best
                    winners[b, c] = cell if better else winner


@_compiled
def _mean(image: Array, bins: Array, out: Array) -> None:
    for b in range(len(bins)):
        top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
        for c in range(out.shape[1]):
            out[b, c] = 0
        for y in range(top, bottom):
            for x in range(left, right):
                for c in range(out.shape[1]):
                    out[b, c] += image[y, x, c]
        count = out.dtype.type(max((bottom - top) * (right - left), 1))
        for c in range(out.shape[1]):
            out[b, c] /= count


@_compiled
def _transpose(tile: Array, to: Array) -> None:
    for i in range(to.shape[0]):
        for j in range(to.shape[1]):
            to[i, j] = tile[j, i]


@_compiled
def forward(
    first: int,
    last: int,
    maps: tuple[Array, ...],
    rois: Array,
    choice: Array,
    scales: Array,
    grids: Array,
    mean: bool,
    channels_last: bool,
    out: Array,
    winners: Array,
) -> None:
    """Pool boxes `first` to `last` from (N, H, W, C) maps.

    `out` is (K, B, C), or (K, C, B) unless `channels_last`. `winners` is (K, B, C), or has no rows
    when no gradient is needed.
    """
    bins = np.empty((winners.shape[1], 4), np.uint32)
    scratch = np.empty(winners.shape[1:], out.dtype)
    for k in range(first, last):
        image = maps[choice[k]][int(rois[k, 0])]
        _locate(rois[k], scales[choice[k]], grids, image.shape[0], image.shape[1], bins)
        tile = out[k] if channels_last else scratch
        if mean:
            _mean(image, bins, tile)
        elif len(winners):
            _max_with_winners(image, bins, tile, winners[k])
        else:
            _max(image, bins, tile)
        if not channels_last:
            _transpose(tile, out[k])


@_compiled
def backward(
    first: int,
    last: int,
    maps: tuple[Array, ...],
    rois: Array,
    choice: Array,
    scales: Array,
    grids: Array,
    mean: bool,
    grad: Array,
    winners: Array,
) -> None:
    """Add channels `first` to `last` of the (K, B, C) `grad` to the (N, H, W, C) gradient maps.

    Threads own channels, not boxes, so they never collide and the sums have one order.
    """
    bins = np.empty((grad.shape[1], 4), np.uint32)
    channels = range(np.uint64(first), np.uint64(last))  # Unsigned: no test for a negative index.
    for k in range(len(rois)):
        image = maps[choice[k]][int(rois[k, 0])]
        cells = image.reshape(-1, image.shape[2])
        _locate(rois[k], scales[choice[k]], grids, image.shape[0], image.shape[1], bins)
        for b in range(len(bins)):
            top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
            if top == bottom or left == right:
                continue
            count = image.dtype.type((bottom - top) * (right - left))
            if mean or count == 1:
                for y in range(top, bottom):
                    for x in range(left, right):
                        for c in channels:
                            image[y, x, c] += grad[k, b, c] / count
            else:
                for c in channels:
                    cells[np.uint32(winners[k, b, c]), c] += grad[k, b, c]
