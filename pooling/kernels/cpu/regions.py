"""What a bin holds. Both of its axes are spans of points, and each pair of points gives a value.

The fp32 arithmetic of `cut` repeats that of `pooling.geometry` exactly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pooling.kernels.cpu.jit import Array, helper, method
from pooling.kernels.cpu.vectors import Vector, fma, full, load, store
from pooling.limits import FARTHEST, SPARE_SAMPLES

f32 = np.float32
ONE = np.uintp(1)  # An unsigned index needs no check for counting from the end.


@method
def cut(region: Any, low: f32, high: f32, index: int, bins: int, length: int, slot: int) -> Any:
    """Return the span of bin `index` of `bins`, on a box's side from `low` to `high` cells.

    `length` is the map's. A region that lists its points does so in its own row, `slot`.
    """


@method
def read(region: Any, image: Array, y: int, x: int, channel: int) -> Vector:
    """Return the value at a pair of points of an (H, W, C) image."""


@method
def add(region: Any, sums: Array, y: int, x: int, channel: int, grad: Vector) -> Any:
    """Hand the gradient of what `read` returned to the cells that it came from."""


class Cells(NamedTuple):
    """RoI pooling: the points are whole cells."""

    def cut(self, low: f32, high: f32, index: int, bins: int, length: int, slot: int) -> Any:
        start, end = _snap(low), _snap(high)
        size = f32(_clamp(end - start + 1, 1, 2**31)) / f32(bins)
        first = math.floor(f32(index) * size) + start
        last = math.ceil(f32(index + 1) * size) + start
        return _clamp(first, 0, length), _clamp(last, 0, length)

    def read(self, image: Array, y: int, x: int, channel: int) -> Vector:
        return load(image, (y, x, channel))

    def add(self, sums: Array, y: int, x: int, channel: int, grad: Vector) -> None:
        store(sums, (y, x, channel), load(sums, (y, x, channel)) + grad)


class Samples(NamedTuple):
    """RoIAlign: point i lies between cells `cells[2i]` and `cells[2i + 1]`, or is off the map."""

    ratio: int
    aligned: bool
    room: int  # Points in a slot.
    cells: Array
    weights: Array

    def cut(self, low: f32, high: f32, index: int, bins: int, length: int, slot: int) -> Any:
        start, size, count = _bin_side(self, low, high, index, bins, length)
        first = slot * self.room
        for n in range(count):
            i = 2 * (first + n)
            before, after, share = _neighbours(start, size, n, count, length)
            self.cells[i], self.cells[i + 1] = before, after
            self.weights[i], self.weights[i + 1] = 1 - share, share
        return first, first + count

    def read(self, image: Array, y: int, x: int, channel: int) -> Vector:
        value = full(image, 0)
        y, x = np.uintp(2 * y), np.uintp(2 * x)  # type: ignore[assignment]
        if self.cells[y] >= 0 and self.cells[x] >= 0:
            for i in y, y + ONE:
                for j in x, x + ONE:
                    cell = load(image, (self.cells[i], self.cells[j], channel))
                    value = fma(self.weights[i] * self.weights[j], cell, value)
        return value

    def add(self, sums: Array, y: int, x: int, channel: int, grad: Vector) -> None:
        y, x = np.uintp(2 * y), np.uintp(2 * x)  # type: ignore[assignment]
        if self.cells[y] >= 0 and self.cells[x] >= 0:
            for i in y, y + ONE:
                for j in x, x + ONE:
                    at = self.cells[i], self.cells[j], channel
                    store(sums, at, fma(self.weights[i] * self.weights[j], grad, load(sums, at)))


class Taps(NamedTuple):
    """Weighted cells with the same mean as `Samples`. A cell that samples share is read once."""

    ratio: int
    aligned: bool
    room: int
    cells: Array
    weights: Array

    def cut(self, low: f32, high: f32, index: int, bins: int, length: int, slot: int) -> Any:
        start, size, count = _bin_side(self, low, high, index, bins, length)
        first = last = 2 * slot * self.room
        for n in range(count):
            before, after, share = _neighbours(start, size, n, count, length)
            if before < 0:
                continue
            for cell, weight in (before, f32(1) - share), (after, share):
                i = max(first, last - 2)
                while i < last and self.cells[i] != cell:
                    i += 1
                if i == last:
                    self.cells[i], self.weights[i] = cell, 0
                    last += 1
                self.weights[i] += weight
        for i in range(first, last):
            self.weights[i] *= (last - first) / count
        return first, last

    def read(self, image: Array, y: int, x: int, channel: int) -> Vector:
        i, j = np.uintp(y), np.uintp(x)
        cell = load(image, (self.cells[i], self.cells[j], channel))
        return self.weights[i] * self.weights[j] * cell

    def add(self, sums: Array, y: int, x: int, channel: int, grad: Vector) -> None:
        i, j = np.uintp(y), np.uintp(x)
        at = self.cells[i], self.cells[j], channel
        store(sums, at, fma(self.weights[i] * self.weights[j], grad, load(sums, at)))


@helper
def _clamp(value: Any, least: Any, most: Any) -> Any:
    return least if value < least else most if value > most else value


@helper
def _snap(cells: f32) -> int:
    # Adding a half to an fp32 value in fp64 cannot carry it over a whole number by rounding.
    bounded = -FARTHEST if cells < -FARTHEST else FARTHEST if cells > FARTHEST else cells
    return int(bounded + math.copysign(0.5, bounded))


@helper
def _bin_side(
    region: Samples | Taps, low: f32, high: f32, index: int, bins: int, length: int
) -> tuple[f32, f32, int]:
    """Return where a bin starts, its size, and how many samples lie along it."""
    shift, far = f32(0.5 * region.aligned), f32(FARTHEST)
    low, high = _clamp(low, -far, far) - shift, _clamp(high, -far, far) - shift
    size = (high - low if region.aligned else max(high - low, f32(1))) / f32(bins)
    adaptive = _clamp(math.ceil(size), 0, 2 * length + SPARE_SAMPLES)
    return low + f32(index) * size, size, region.ratio if region.ratio > 0 else adaptive


@helper
def _neighbours(start: f32, size: f32, n: int, count: int, length: int) -> tuple[int, int, f32]:
    """Return the cells before and after sample `n`, and the latter's share. Off the map, -1."""
    at = start + f32(n + 0.5) * size / f32(count)
    if at < -1 or at > length:
        return -1, -1, f32(0)
    at = _clamp(at, f32(0), f32(length - 1))
    before = min(int(at), length - 1)
    return before, min(before + 1, length - 1), at - f32(before)
