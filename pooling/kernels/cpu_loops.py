"""Numba loops over channels-last maps. The channel loop is innermost, so it vectorises.

Shapes: N images, H by W cells, C channels, K boxes, B bins in a box.
"""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from pooling.kernels import FARTHEST
from pooling.kernels.jit import helper, kernel

Array = NDArray[Any]


@intrinsic
def _prefer_wide_vectors(_: Any) -> tuple[Any, ...]:
    """Let the calling function use AVX-512 where there is any, which LLVM avoids by default."""

    def emit(context: Any, builder: Any, *_: Any) -> None:
        # llvmlite's own `add` knows only the attributes that take no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return numba.void(), emit


@helper
def _snap(cells: np.float32) -> int:
    # Adding a half to an fp32 value in fp64 cannot carry it over a whole number by rounding.
    bounded = min(max(np.float64(cells), -FARTHEST), FARTHEST)
    return int(bounded + math.copysign(0.5, bounded))


@helper
def _span(start: int, end: int, index: int, bins: int, length: int) -> tuple[int, int]:
    size = np.float32(max(end - start + 1, 1)) / np.float32(bins)
    low = math.floor(np.float32(index) * size) + start
    high = math.ceil(np.float32(index + 1) * size) + start
    return min(max(low, 0), length), min(max(high, 0), length)


@helper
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


@helper
def _four_cells(edges: Array, start: int, pitch: int) -> tuple[int, int, int, int]:
    """Return a bin's cells from `start` on, in row order. Its last cell repeats to make four."""
    top, bottom, left, right = edges[0], edges[1], edges[2], edges[3]
    width, corner = right - left, top * pitch + left
    last = (bottom - top) * width - 1
    i, j, k, m = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)
    skip = pitch - width
    return (
        corner + i + i // width * skip,
        corner + j + j // width * skip,
        corner + k + k // width * skip,
        corner + m + m // width * skip,
    )


@helper
def _largest(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """The first of equals wins. Looking for NaN apart leaves one instruction for each choice."""
    left, right = (b if b > a else a), (d if d > c else c)
    best = right if right > left else left
    return np.float32(np.nan) if ((a != a) | (b != b)) | ((c != c) | (d != d)) else best


@helper
def _max(image: Array, bins: Array, out: Array) -> None:
    """Pool one (H, W, C) image into (B, C). Most bins take one pass of four cells."""
    _prefer_wide_vectors()
    cells, channels = image.reshape(-1, image.shape[2]), range(image.shape[2])
    for b in range(len(bins)):
        count = (bins[b, 1] - bins[b, 0]) * (bins[b, 3] - bins[b, 2])
        if count == 0:
            for c in channels:
                out[b, c] = 0
            continue
        i, j, k, m = _four_cells(bins[b], 0, image.shape[1])
        for c in channels:
            out[b, c] = _largest(cells[i, c], cells[j, c], cells[k, c], cells[m, c])
        for start in range(4, count, 3):
            i, j, k, _ = _four_cells(bins[b], start, image.shape[1])
            for c in channels:
                out[b, c] = _largest(out[b, c], cells[i, c], cells[j, c], cells[k, c])


@helper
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


@helper
def _transpose(tile: Array, to: Array) -> None:
    for i in range(to.shape[0]):
        for j in range(to.shape[1]):
            to[i, j] = tile[j, i]


@kernel
def maxima(
    image: Array, rois: Array, which: Array, scale: Any, grids: Array, bins: Array, out: Array
) -> None:
    """Pool the boxes `which` of one (N, H, W, C) map to (K, B, C)."""
    _prefer_wide_vectors()
    for k in which:
        _locate(rois[k], scale, grids, image.shape[1], image.shape[2], bins)
        _max(image[int(rois[k, 0])], bins, out[k])


@kernel
def forward(
    first: int,
    last: int,
    maps: tuple[Array, ...],
    boxes: tuple[Array, Array, Array, Array],
    mean: bool,
    channels_last: bool,
    out: Array,
) -> None:
    """Pool boxes `first` to `last` of (N, H, W, C) maps to (K, B, C), or else to (K, C, B)."""
    rois, choice, scales, grids = boxes
    bins = np.empty((out.shape[1 if channels_last else 2], 4), np.int64)
    scratch = np.empty((len(bins), maps[0].shape[3]), out.dtype)
    for k in range(first, last):
        image = maps[choice[k]][int(rois[k, 0])]
        _locate(rois[k], scales[choice[k]], grids, image.shape[0], image.shape[1], bins)
        tile = out[k] if channels_last else scratch
        if mean:
            _mean(image, bins, tile)
        else:
            _max(image, bins, tile)
        if not channels_last:
            _transpose(tile, out[k])


@helper
def _spread_max(image: Array, bins: Array, grad: Array, low: int, high: int, sums: Array) -> None:
    """Find each maximum again: that costs less than writing all of them down and reading them."""
    _prefer_wide_vectors()
    channels, zero = range(image.shape[2]), image.dtype.type(0)
    spare = np.empty(2 * len(channels) + 16, image.dtype)
    start = np.int64(64 - spare.ctypes.data % 64) % 64 // spare.itemsize  # A cache line's start.
    scratch = spare[start : start + 2 * len(channels)].reshape(2, -1)
    peak, owed = scratch[:1], scratch[1]
    for b in range(len(bins)):
        top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
        if max(top, low) >= min(bottom, high):
            continue
        if bottom - top == 1 and right - left == 1:
            for c in channels:
                sums[top, left, c] += grad[b, c]
            continue
        _max(image, bins[b : b + 1], peak)
        for c in channels:
            owed[c] = grad[b, c]
        for y in range(top, min(bottom, high)):
            for x in range(left, right):
                for c in channels:
                    value, share = image[y, x, c], owed[c]
                    won = (value == peak[0, c]) | (value != value)
                    owed[c] = zero if won else share
                    if y >= low:
                        sums[y, x, c] += share if won else zero


@helper
def _spread_mean(bins: Array, grad: Array, low: int, high: int, sums: Array) -> None:
    for b in range(len(bins)):
        top, bottom, left, right = bins[b, 0], bins[b, 1], bins[b, 2], bins[b, 3]
        share = sums.dtype.type(1 / max((bottom - top) * (right - left), 1))
        for y in range(max(top, low), min(bottom, high)):
            for x in range(left, right):
                for c in range(sums.shape[2]):
                    sums[y, x, c] += share * grad[b, c]


@kernel
def backward(
    first: int,
    last: int,
    maps: tuple[Array, ...],
    boxes: tuple[Array, Array, Array, Array],
    mean: bool,
    grad: Array,
    sums: tuple[Array, ...],
) -> None:
    """Add the (K, B, C) `grad` to a band of each of the (N, H, W, C) `sums`.

    The band is rows `first` to `last` of the first map, and the same share of the others. Threads
    own bands, not boxes, so they never collide and the sums have one order.
    """
    rois, choice, scales, grids = boxes
    bins, rows = np.empty((grad.shape[1], 4), np.int64), maps[0].shape[1]
    for k in range(len(rois)):
        image, totals = maps[choice[k]][int(rois[k, 0])], sums[choice[k]][int(rois[k, 0])]
        _locate(rois[k], scales[choice[k]], grids, image.shape[0], image.shape[1], bins)
        low, high = first * len(image) // rows, last * len(image) // rows
        if mean:
            _spread_mean(bins, grad[k], low, high, totals)
        else:
            _spread_max(image, bins, grad[k], low, high, totals)
