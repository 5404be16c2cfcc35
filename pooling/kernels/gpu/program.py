"""The Triton program over a channels-last map. A task is one row of one box's bins.

Shapes: N images, H by W cells, C channels, K boxes, B bins in a box. Loops are `while`, and values
are cast as they are loaded, so that the same source runs in Triton's interpreter.
"""

import triton
import triton.language as tl

from pooling.kernels.gpu.reductions import pool, spread
from pooling.kernels.gpu.regions import count_points, cut_cells, cut_samples


# Triton would compile again whenever one of these became 1 or a multiple of 16.
@triton.jit(
    do_not_specialize=["rois", "choice", "option", "m", "tasks", "images", "height", "width"]
)
def visit_bins(
    features: tl.tensor,
    sums: tl.tensor,
    rois: tl.tensor,
    choice: tl.tensor,
    option: tl.tensor,
    values: tl.tensor,
    grad_p: tl.tensor,
    m: tl.tensor,
    scale: tl.tensor,
    tasks: tl.tensor,
    images: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
    GRIDS: tl.constexpr,
    ROWS: tl.constexpr,
    BINS: tl.constexpr,
    RATIO: tl.constexpr,
    ALIGNED: tl.constexpr,
    KIND: tl.constexpr,
    BACKWARD: tl.constexpr,
    LEARNS_P: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Pool the boxes that chose map `m`, the (N, H, W, C) `features`, into (K, B, C) `values`.

    `BACKWARD`, add the gradient for `values` to `sums`, and write p's gradient to the
    (tasks, C) `grad_p`. Either way, arithmetic is in the type of `sums`.
    """
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live, zero = lanes < channels, tl.full((BLOCK,), 0.0, sums.dtype.element_ty)
    task = tl.program_id(0)
    while task < tasks:
        box = (task // ROWS).to(tl.int64)
        if tl.load(choice + box) == m:
            good, image, x1, y1, x2, y2 = _load_box(rois + 5 * box, images, scale)
            origin = image * height * width * channels + lanes
            row, rows, columns, first_bin = _find_row(task % ROWS, GRIDS)
            down = _cut(y1, y2, row, rows, height, RATIO, ALIGNED)
            column, total_p = columns * 0, zero
            while column < columns:
                across = _cut(x1, x2, column, columns, width, RATIO, ALIGNED)
                bin = features + origin, sums + origin, live, channels, down, across
                at = (box * BINS + first_bin + column) * channels + lanes
                pooled = zero
                if good & (count_points(bin) > 0):
                    setting = _setting(option, at, zero, KIND)
                    if BACKWARD:
                        grad = tl.load(values + at, live, 0.0).to(zero.dtype)
                        total_p += spread(bin, grad, setting, KIND, RATIO is not None)
                    else:
                        pooled = pool(bin, zero, setting, KIND, RATIO is not None)
                if not BACKWARD:
                    tl.store(values + at, pooled.to(values.dtype.element_ty), live)
                column += 1
            if LEARNS_P:
                tl.store(grad_p + task.to(tl.int64) * channels + lanes, total_p, live)
        task += tl.num_programs(0)


@triton.jit
def _load_box(roi: tl.tensor, images: tl.tensor, scale: tl.tensor) -> tl.tuple:
    """Return whether a box can be pooled, its image, and its corners in cells."""
    index = tl.load(roi)
    x1, y1, x2, y2 = tl.load(roi + 1), tl.load(roi + 2), tl.load(roi + 3), tl.load(roi + 4)
    # Zero times a number is zero, unless that number is infinite or NaN.
    good = (index >= 0) & (index < images) & (0 * x1 + 0 * y1 + 0 * x2 + 0 * y2 == 0)
    return good, index.to(tl.int64), x1 * scale, y1 * scale, x2 * scale, y2 * scale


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
def _cut(
    low: tl.tensor,
    high: tl.tensor,
    index: tl.tensor,
    bins: tl.tensor,
    length: tl.tensor,
    RATIO: tl.constexpr,
    ALIGNED: tl.constexpr,
) -> tl.tuple:
    if RATIO is None:
        axis = cut_cells(low, high, index, bins, length)
    else:
        axis = cut_samples(low, high, index, bins, length, RATIO, ALIGNED)
    return axis


@triton.jit
def _setting(option: tl.tensor, at: tl.tensor, zero: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    """Return p, or uniform numbers that depend only on the seed and the place in the output."""
    if KIND == "lp":
        setting = tl.load(option).to(zero.dtype)
    elif KIND == "draw":
        setting = tl.rand(tl.load(option), at).to(zero.dtype)
    else:
        setting = zero
    return setting


@triton.jit
def do_nothing(unused: tl.tensor) -> None:
    pass
