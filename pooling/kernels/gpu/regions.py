"""What a bin holds: a span of points on each axis, where each pair of points gives a value.

An axis is the tuple (first point, end of points, start in cells, size in cells, map's length). A
bin is (image, sums, live lanes, channels, rows' axis, columns' axis). The fp32 arithmetic repeats
that of `pooling.geometry` exactly: plain `/` is not correctly rounded on a GPU, so it is `div_rn`.
"""

import triton
import triton.language as tl

from pooling import limits

FARTHEST = tl.constexpr(limits.FARTHEST)
SPARE_SAMPLES = tl.constexpr(limits.SPARE_SAMPLES)


@triton.jit
def cut_cells(
    low: tl.tensor, high: tl.tensor, index: tl.tensor, bins: tl.tensor, length: tl.tensor
) -> tl.tuple:
    """Return the axis of RoI pooling's bin `index` of `bins`. Its points are cells."""
    start = _snap(low)
    size = tl.div_rn(tl.maximum(_snap(high) - start + 1, 1).to(tl.float32), bins.to(tl.float32))
    first = tl.floor(index.to(tl.float32) * size).to(tl.int32) + start
    last = tl.ceil((index + 1).to(tl.float32) * size).to(tl.int32) + start
    return _clamp(first, 0, length), _clamp(last, 0, length), low, size, length


@triton.jit
def cut_samples(
    low: tl.tensor,
    high: tl.tensor,
    index: tl.tensor,
    bins: tl.tensor,
    length: tl.tensor,
    RATIO: tl.constexpr,
    ALIGNED: tl.constexpr,
) -> tl.tuple:
    """Return the axis of RoIAlign's bin `index` of `bins`. Its points are samples."""
    low, high = _clamp(low, -FARTHEST, FARTHEST), _clamp(high, -FARTHEST, FARTHEST)
    if ALIGNED:
        low, high = low - 0.5, high - 0.5
    size = tl.div_rn(high - low if ALIGNED else tl.maximum(high - low, 1.0), bins.to(tl.float32))
    if RATIO > 0:
        count = index * 0 + RATIO
    else:
        count = _clamp(tl.ceil(size).to(tl.int32), 0, 2 * length + SPARE_SAMPLES)
    return index * 0, count, low + index.to(tl.float32) * size, size, length


@triton.jit
def read(bin: tl.tuple, y: tl.tensor, x: tl.tensor, SAMPLED: tl.constexpr) -> tl.tensor:
    """Return the value at a pair of points, in the type of the bin's sums."""
    image, sums, live, _, _, _ = bin
    if SAMPLED:
        offsets, weights, inside = _corners(bin, y, x)
        value = tl.full(live.shape, 0.0, sums.dtype.element_ty)
        if inside:
            for i in tl.static_range(4):
                value += weights[i] * tl.load(image + offsets[i], live, 0.0).to(value.dtype)
    else:
        value = tl.load(image + _offset(bin, y, x), live, 0.0).to(sums.dtype.element_ty)
    return value


@triton.jit
def add(bin: tl.tuple, y: tl.tensor, x: tl.tensor, grad: tl.tensor, SAMPLED: tl.constexpr) -> None:
    """Hand the gradient of what `read` returned to the cells that it came from."""
    _, sums, live, _, _, _ = bin
    owed = live & (grad != 0)
    if SAMPLED:
        offsets, weights, inside = _corners(bin, y, x)
        if inside:
            for i in tl.static_range(4):
                tl.atomic_add(sums + offsets[i], weights[i] * grad, owed, sem="relaxed")
    else:
        tl.atomic_add(sums + _offset(bin, y, x), grad, owed, sem="relaxed")


@triton.jit
def count_points(bin: tl.tuple) -> tl.tensor:
    _, _, _, _, rows, columns = bin
    return (rows[1] - rows[0]) * (columns[1] - columns[0])


@triton.jit
def _clamp(value: tl.tensor, least: tl.tensor, most: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(value, least), most)


@triton.jit
def _snap(cells: tl.tensor) -> tl.tensor:
    cells = _clamp(cells, -FARTHEST, FARTHEST)
    whole = cells.to(tl.int32)
    return whole + (2 * (cells - whole.to(tl.float32))).to(tl.int32)


@triton.jit
def _offset(bin: tl.tuple, y: tl.tensor, x: tl.tensor) -> tl.tensor:
    _, _, _, channels, _, columns = bin
    return (y.to(tl.int64) * columns[4] + x) * channels


@triton.jit
def _neighbours(axis: tl.tuple, n: tl.tensor) -> tl.tuple:
    """Return the cells around sample `n`, the latter's share, and whether it is on the map."""
    _, count, start, size, length = axis
    at = start + tl.div_rn((n.to(tl.float32) + 0.5) * size, count.to(tl.float32))
    inside = (at >= -1) & (at <= length)
    at = _clamp(at, 0.0, (length - 1).to(tl.float32))
    before = tl.minimum(at.to(tl.int32), length - 1)
    return before, tl.minimum(before + 1, length - 1), at - before.to(tl.float32), inside


@triton.jit
def _corners(bin: tl.tuple, y: tl.tensor, x: tl.tensor) -> tl.tuple:
    """Return a sample's four offsets, their weights, and whether it is on the map."""
    _, _, _, _, rows, columns = bin
    top, bottom, down, row_inside = _neighbours(rows, y)
    left, right, across, column_inside = _neighbours(columns, x)
    offsets = (
        _offset(bin, top, left),
        _offset(bin, top, right),
        _offset(bin, bottom, left),
        _offset(bin, bottom, right),
    )
    up, back = 1 - down, 1 - across
    return offsets, (up * back, up * across, down * back, down * across), row_inside & column_inside
