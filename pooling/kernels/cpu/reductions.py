"""How the values of a bin, which is never empty, become one; and how its gradient goes back.

The formulas are those of `pooling.reductions`. A backward pass works the result out again, which
costs less than writing down what it needs and reading that.
"""

import math
from typing import Any, NamedTuple

from pooling.kernels.cpu.functions import LN2, log2, power, uniform
from pooling.kernels.cpu.jit import Array, helper, method
from pooling.kernels.cpu.points import points
from pooling.kernels.cpu.regions import add, read
from pooling.kernels.cpu.vectors import Vector, fma, full, larger, load, store, where


class Bin(NamedTuple):
    region: Any
    image: Array
    edges: tuple[int, int, int, int]  # Top, bottom, left and right, in the region's points.
    channel: int
    points: int
    serial: int  # Differs between any two bins or channels of a call.


@method
def pool(reduction: Any, bin: Bin) -> Vector:
    """Reduce the bin."""


@method
def spread(reduction: Any, bin: Bin, grad: Vector, sums: Array) -> Any:
    """Add the gradient of the bin's image to `sums`."""


class Max(NamedTuple):
    def pool(self, bin: Bin) -> Vector:
        peak = full(bin.image, -math.inf)
        for y, x in points(bin.edges):
            peak = larger(peak, read(bin.region, bin.image, y, x, bin.channel))
        return peak

    def spread(self, bin: Bin, grad: Vector, sums: Array) -> None:
        peak = pool(self, bin)
        for y, x in points(bin.edges):
            value = read(bin.region, bin.image, y, x, bin.channel)
            share = where(value == peak, grad, where(value != value, grad, 0))
            add(bin.region, sums, y, x, bin.channel, share)
            grad -= share


class Mean(NamedTuple):
    def pool(self, bin: Bin) -> Vector:
        total = full(bin.image, 0)
        for y, x in points(bin.edges):
            total += read(bin.region, bin.image, y, x, bin.channel)
        return total * (1 / bin.points)

    def spread(self, bin: Bin, grad: Vector, sums: Array) -> None:
        share = grad * (1 / bin.points)
        for y, x in points(bin.edges):
            add(bin.region, sums, y, x, bin.channel, share)


class Lp(NamedTuple):
    p: float
    grad_p: Array  # (C,) sums of p's gradient, or empty if that is not wanted.

    def pool(self, bin: Bin) -> Vector:
        peak, mean = _mean_power(bin, self.p)
        return where(_is_scale(peak), peak * power(mean, 1 / self.p), peak)

    def spread(self, bin: Bin, grad: Vector, sums: Array) -> None:
        peak, mean = _mean_power(bin, self.p)
        grad = where(peak == 0, 0, grad * power(mean, 1 / self.p) / (mean * bin.points))
        peak = where(peak == 0, 1, peak)
        grad_p, log_root = full(sums, 0), log2(mean) * (1 / self.p)
        for y, x in points(bin.edges):
            value = read(bin.region, bin.image, y, x, bin.channel)
            ratio = abs(value) / peak
            share = where(value == 0, 0, grad * power(ratio, self.p - 1))
            add(bin.region, sums, y, x, bin.channel, where(value > 0, share, 0 - share))
            if len(self.grad_p):
                grad_p = fma(share * abs(value), log2(ratio) - log_root, grad_p)
        if len(self.grad_p):
            at = (bin.channel,)
            store(self.grad_p, at, fma(grad_p, LN2 / self.p, load(self.grad_p, at)))


class Expectation(NamedTuple):
    """Stochastic pooling in evaluation."""

    def pool(self, bin: Bin) -> Vector:
        peak, total, squares = _weigh(bin)
        return where(_is_scale(peak), peak * (squares / total), peak)

    def spread(self, bin: Bin, grad: Vector, sums: Array) -> None:
        peak, total, squares = _weigh(bin)
        grad, result = grad / total, squares / total
        for y, x in points(bin.edges):
            value = read(bin.region, bin.image, y, x, bin.channel)
            share = grad * (2 * (value / peak) - result)
            add(bin.region, sums, y, x, bin.channel, where(value > 0, share, 0))


class Draw(NamedTuple):
    """Stochastic pooling in training: the last value with weight that starts by a random mark."""

    seed: int

    def pool(self, bin: Bin) -> Vector:
        return _draw(bin, self.seed)[0]

    def spread(self, bin: Bin, grad: Vector, sums: Array) -> None:
        countdown = _draw(bin, self.seed)[1]
        for y, x in points(bin.edges):
            countdown -= 1
            add(bin.region, sums, y, x, bin.channel, where(countdown == 0, grad, 0))


@helper
def _is_scale(peak: Vector) -> Vector:
    """Tell where a peak is not 0, infinite or NaN. Elsewhere it is the result itself."""
    return peak + peak > peak


@helper
def _mean_power(bin: Bin, p: float) -> tuple[Vector, Vector]:
    """Return the largest magnitude, and the mean power of the magnitudes divided by it."""
    peak = total = full(bin.image, 0)
    for y, x in points(bin.edges):
        peak = larger(peak, abs(read(bin.region, bin.image, y, x, bin.channel)))
    for y, x in points(bin.edges):
        total += power(abs(read(bin.region, bin.image, y, x, bin.channel)) / peak, p)
    return peak, total * (1 / bin.points)


@helper
def _weigh(bin: Bin) -> tuple[Vector, Vector, Vector]:
    """Return the largest weight, and the sum and the sum of squares of weights divided by it."""
    total = squares = full(bin.image, 0)
    peak = larger(total, pool(Max(), bin))
    for y, x in points(bin.edges):
        value = read(bin.region, bin.image, y, x, bin.channel)
        share = where(value > 0, value, 0) / peak
        total, squares = total + share, fma(share, share, squares)
    return peak, total, squares


@helper
def _draw(bin: Bin, seed: int) -> tuple[Vector, Vector]:
    """Return the drawn value and its place, counted from 1. Both are 0 if nothing has weight."""
    peak, total, _ = _weigh(bin)
    mark = total * uniform(bin.image, seed, bin.serial)
    drawn = winner = place = before = full(bin.image, 0)
    for y, x in points(bin.edges):
        place += 1
        value = read(bin.region, bin.image, y, x, bin.channel)
        in_reach = where(before > mark, 0, value)
        drawn, winner = where(in_reach > 0, value, drawn), where(in_reach > 0, place, winner)
        before += where(value > 0, value, 0) / peak
    return where(_is_scale(peak), drawn, peak), winner
