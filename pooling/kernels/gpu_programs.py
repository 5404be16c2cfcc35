"""Triton programs over channels-last maps: one for each box, row of bins and block of channels.

Shapes: N images, H by W cells, C channels, K boxes, B bins in a box. Loops are `while`, and values
are cast as they are loaded, so that the same source runs in Triton's interpreter.
"""

import triton
import triton.language as tl

from pooling import kernels

FARTHEST = tl.constexpr(kernels.FARTHEST)


@triton.jit
def _snap(pixels: tl.tensor, scale: tl.tensor) -> tl.tensor:
    cells = tl.minimum(tl.maximum(pixels * scale, -FARTHEST), FARTHEST)
    whole = cells.to(tl.int32)
    return whole + (2 * (cells - whole.to(tl.float32))).to(tl.int32)


@triton.jit
def _bin_size(start: tl.tensor, end: tl.tensor, bins: tl.tensor) -> tl.tensor:
    """Plain `/` is not correctly rounded on a GPU, which would move some edges by a cell."""
    return tl.div_rn(tl.maximum(end - start + 1, 1).to(tl.float32), bins.to(tl.float32))


@triton.jit
def _span(start: tl.tensor, size: tl.tensor, index: tl.tensor, length: tl.tensor) -> tl.tuple:
    low = tl.floor(index.to(tl.float32) * size).to(tl.int32) + start
    high = tl.ceil((index + 1).to(tl.float32) * size).to(tl.int32) + start
    return tl.minimum(tl.maximum(low, 0), length), tl.minimum(tl.maximum(high, 0), length)


@triton.jit
def _find_row(row: tl.tensor, GRIDS: tl.constexpr) -> tl.tuple:
    """Place a row counted over all grids: its index, its grid's size, and its first bin."""
    rows, columns, before = row * 0, row * 0, row * 0
    for g in tl.static_range(len(GRIDS) // 2):
        onward = row >= rows
        row = tl.where(onward, row - rows, row)
        before = tl.where(onward, before + rows * columns, before)
        rows = tl.where(onward, GRIDS[2 * g], rows)
        columns = tl.where(onward, GRIDS[2 * g + 1], columns)
    return row, rows, columns, before + row * columns


@triton.jit
def _pool_bin(
    image: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
    live: tl.tensor,
    edges: tl.tuple,
    MEAN: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tuple:
    top, bottom, left, right = edges
    count = (bottom - top) * (right - left)
    pooled = tl.full(live.shape, 0.0 if MEAN else float("-inf"), WIDE)
    winner = tl.full(live.shape, 0, tl.int32) + tl.where(count > 0, top * width + left, -1)
    y = top
    while y < bottom:
        cell = y * width + left
        while cell < y * width + right:
            value = tl.load(image + cell.to(tl.int64) * channels, live, 0.0).to(WIDE)
            if MEAN:
                pooled += value
            else:
                better = (value > pooled) | (value != value)
                pooled = tl.where(better, value, pooled)
                winner = tl.where(better, cell, winner)
            cell += 1
        y += 1
    if MEAN:
        pooled = pooled / tl.maximum(count, 1).to(WIDE)
    return tl.where(count > 0, pooled, 0.0), winner


@triton.jit
def _spread_mean(
    image: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
    live: tl.tensor,
    edges: tl.tuple,
    grad: tl.tensor,
) -> None:
    top, bottom, left, right = edges
    share = grad / tl.maximum((bottom - top) * (right - left), 1).to(grad.dtype)
    y = top
    while y < bottom:
        cell = y * width + left
        while cell < y * width + right:
            tl.atomic_add(image + cell.to(tl.int64) * channels, share, live, sem="relaxed")
            cell += 1
        y += 1


@triton.jit(do_not_specialize=["images"])  # Or the first batch would wait for a compilation.
def visit_bins(
    maps: tl.tuple,
    sums: tl.tuple,
    sizes: tl.tuple,
    rois: tl.tensor,
    choice: tl.tensor,
    values: tl.tensor,
    images: tl.tensor,
    channels: tl.tensor,
    SCALES: tl.constexpr,
    GRIDS: tl.constexpr,
    ROWS: tl.constexpr,
    BINS: tl.constexpr,
    MEAN: tl.constexpr,
    BACKWARD: tl.constexpr,
    WIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Pool (N, H, W, C) `maps` into (K, B, C) `values`; or, `BACKWARD`, add `values` to `sums`."""
    box = (tl.program_id(0) // ROWS).to(tl.int64)
    row, rows, columns, first_bin = _find_row(tl.program_id(0) % ROWS, GRIDS)
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = lanes < channels

    index = tl.load(rois + 5 * box)
    x1, y1 = tl.load(rois + 5 * box + 1), tl.load(rois + 5 * box + 2)
    x2, y2 = tl.load(rois + 5 * box + 3), tl.load(rois + 5 * box + 4)
    # Zero times a number is zero, unless that number is infinite or NaN.
    good = (index >= 0) & (index < images) & (0 * x1 + 0 * y1 + 0 * x2 + 0 * y2 == 0)
    chosen = tl.load(choice + box)

    for m in tl.static_range(len(SCALES)):
        if chosen == m:
            # A bad box sees a map with no cells, so its bins are empty and nothing is read.
            height, width = tl.where(good, sizes[2 * m], 0), tl.where(good, sizes[2 * m + 1], 0)
            origin = tl.where(good, index, 0.0).to(tl.int64) * height * width * channels + lanes
            image, totals = maps[m] + origin, sums[m] + origin
            scale = tl.full((), SCALES[m], tl.float32)
            start_x, start_y = _snap(x1, scale), _snap(y1, scale)
            size_x = _bin_size(start_x, _snap(x2, scale), columns)
            top, bottom = _span(start_y, _bin_size(start_y, _snap(y2, scale), rows), row, height)

            column = columns * 0
            while column < columns:
                left, right = _span(start_x, size_x, column, width)
                edges = top, bottom, left, right
                at = (box * BINS + first_bin + column) * channels + lanes
                if BACKWARD:
                    grad = tl.load(values + at, live, 0.0).to(WIDE)
                    if MEAN:
                        _spread_mean(totals, width, channels, live, edges, grad)
                    else:  # Finding the maximum again spares writing it down and reading it.
                        _, cell = _pool_bin(image, width, channels, live, edges, MEAN, WIDE)
                        target = totals + cell.to(tl.int64) * channels
                        tl.atomic_add(target, grad, live & (cell >= 0), sem="relaxed")
                else:
                    pooled, _ = _pool_bin(image, width, channels, live, edges, MEAN, WIDE)
                    tl.store(values + at, pooled.to(values.dtype.element_ty), live)
                column += 1
