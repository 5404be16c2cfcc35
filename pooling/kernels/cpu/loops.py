"""The loops over boxes, bins and channels, compiled for each region and reduction in use.

Shapes: N images, H by W cells, C channels, K boxes, B bins in a box, S spans in a box: one for each
row and each column of each grid.
"""

from typing import Any

import numpy as np

from pooling.kernels.cpu.arguments import Boxes
from pooling.kernels.cpu.jit import Array, helper, kernel
from pooling.kernels.cpu.reductions import Bin, pool, spread
from pooling.kernels.cpu.regions import cut
from pooling.kernels.cpu.transpose import transpose
from pooling.kernels.cpu.vectors import LANES, full, load, prefetch, store


@kernel
def forward(
    owned: Array,
    features: Array,
    scale: np.float32,
    boxes: Boxes,
    region: Any,
    reduction: Any,
    spans: Array,
    tile: Array | None,
    out: Array,
) -> None:
    """Pool the `owned` boxes from (N, H, W, C) features into their part of the (K, B, C) `out`.

    `spans` is (S, 2) scratch. Given a scratch `tile` of at least (B, C), `out` is (K, C, B).
    """
    bins, channels = boxes.bins.shape[0], features.shape[3]
    for k in owned:
        image = features[int(boxes.rois[k, 0])]
        _locate(boxes, k, scale, region, image, spans)
        for b in range(bins):
            edges, count = _edges(boxes, b, spans)
            for c in range(0, channels, LANES):
                serial = (k * bins + b) * channels + c
                bin = Bin(region, image, edges, c, count, serial)
                pooled = pool(reduction, bin) if count else full(image, 0)
                if tile is None:
                    store(out, (k, b, c), pooled)
                else:
                    store(tile, (b, c), pooled)
                    prefetch(out, serial)
        if tile is not None:
            transpose(tile, out[k], channels, bins)


@kernel
def backward(
    owned: Array,
    features: Array,
    scale: np.float32,
    boxes: Boxes,
    region: Any,
    reduction: Any,
    spans: Array,
    tile: Array | None,
    grad: Array,
    low: int,
    high: int,
    sums: Array,
) -> None:
    """Add channels `low` to `high` of the `owned` boxes' `grad` to the (N, H, W, C) `sums`.

    `grad` is laid out like the `out` of `forward`.
    """
    bins, channels = boxes.bins.shape[0], features.shape[3]
    for k in owned:
        n = int(boxes.rois[k, 0])
        image, totals = features[n], sums[n]
        _locate(boxes, k, scale, region, image, spans)
        if tile is not None:
            transpose(grad[k, low:high], tile, bins, high - low)
        for b in range(bins):
            edges, count = _edges(boxes, b, spans)
            for c in range(low, high if count else low, LANES):
                bin = Bin(region, image, edges, c, count, (k * bins + b) * channels + c)
                if tile is None:
                    owed = load(grad, (k, b, c))
                    prefetch(grad, bin.serial + 2 * channels)
                else:
                    owed = load(tile, (b, c - low))
                    prefetch(grad, ((k + 1) * channels + low) * bins + b * (high - low) + c - low)
                spread(reduction, bin, owed, totals)


@helper
def _locate(
    boxes: Boxes, k: int, scale: np.float32, region: Any, image: Array, spans: Array
) -> None:
    for s in range(spans.shape[0]):
        axis, index, bins = boxes.cuts[s, 0], boxes.cuts[s, 1], boxes.cuts[s, 2]
        low, high = boxes.rois[k, 2 - axis] * scale, boxes.rois[k, 4 - axis] * scale
        spans[s, 0], spans[s, 1] = cut(region, low, high, index, bins, image.shape[axis], s)


@helper
def _edges(boxes: Boxes, b: int, spans: Array) -> tuple[tuple[int, int, int, int], int]:
    """Return a bin's top, bottom, left and right, and the number of points inside them."""
    i, j = boxes.bins[b, 0], boxes.bins[b, 1]
    top, bottom, left, right = spans[i, 0], spans[i, 1], spans[j, 0], spans[j, 1]
    return (top, bottom, left, right), (bottom - top) * (right - left)
