"""Powers, logarithms and random numbers of whole vectors. The C library's take a lane at a time."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pooling.kernels.cpu.jit import helper
from pooling.kernels.cpu.vectors import (
    I32,
    LANES,
    Vector,
    VectorType,
    call,
    integers_like,
    lanewise,
    splat,
)

LN2 = math.log(2)


@helper
def power(base: Vector, exponent: float) -> Vector:
    """Raise a base from 0 to 1 to an exponent of 0 or more."""
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 1:
        return base
    if exponent == 0.5:
        return _sqrt(base)
    return _exp2(exponent * log2(base))


@lanewise
def log2(builder: Any, x: Any) -> Any:
    """Split x into 2ⁿ·m with m near 1, and sum the series of 2·atanh((m - 1) / (m + 1))."""
    bits, single = integers_like(x), x.type.element == ir.FloatType()
    shift, raw = bits(23 if single else 52), builder.bitcast(x, bits)
    n = builder.ashr(builder.sub(raw, builder.bitcast(x.type(math.sqrt(0.5)), bits)), shift)
    m = builder.bitcast(builder.sub(raw, builder.shl(n, shift)), x.type)
    z = builder.fdiv(builder.fsub(m, x.type(1.0)), builder.fadd(m, x.type(1.0)))
    terms = [2 / LN2 / (2 * i + 1) for i in range(4 if single else 10)]
    series = _polynomial(builder, builder.fmul(z, z), terms)
    return call(builder, "fmuladd", z, series, builder.sitofp(n, x.type))


@lanewise
def _exp2(builder: Any, x: Any) -> Any:
    """Split x, at most 0, into a whole number and a rest. What would be subnormal gives 0."""
    bits, single = integers_like(x), x.type.element == ir.FloatType()
    shift, bias = (23, 127) if single else (52, 1023)
    least = x.type(float(-bias))
    x = builder.select(builder.fcmp_ordered(">", x, least), x, least)
    # Adding this rounds x, and leaves its biased exponent in the sum's lowest bits.
    magic = x.type(1.5 * 2**shift + bias)
    rounded = builder.fadd(x, magic)
    scale = builder.bitcast(builder.shl(builder.bitcast(rounded, bits), bits(shift)), x.type)
    terms = [LN2**i / math.factorial(i) for i in range(7 if single else 14)]
    rest = builder.fsub(x, builder.fsub(rounded, magic))
    return builder.fmul(scale, _polynomial(builder, rest, terms))


@lanewise
def _sqrt(builder: Any, x: Any) -> Any:
    return call(builder, "sqrt", x)


def _polynomial(builder: Any, x: Any, terms: list[float]) -> Any:
    total = x.type(terms[-1])
    for term in reversed(terms[:-1]):
        total = call(builder, "fmuladd", total, x, x.type(term))
    return total


@helper
def uniform(like: Any, seed: int, counter: int) -> Vector:
    """Return lanes in [0, 1) that depend only on the seed and the counter, by SplitMix64."""
    state = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return _hash_lanes(like, np.uint32(state >> np.uint64(32)))


@intrinsic
def _hash_lanes(_: Any, like: Any, key: Any) -> Any:
    """MurmurHash3's finaliser of `key` plus the lane's number, as a fraction."""

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        words, floats = ir.VectorType(I32, LANES), context.get_value_type(signature.return_type)
        state = builder.add(splat(builder, values[1]), words(list(range(LANES))))
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
            state = builder.xor(state, builder.lshr(state, words(shift)))
            state = builder.mul(state, words(factor))
        return builder.fmul(builder.sitofp(builder.lshr(state, words(8)), floats), floats(2.0**-24))

    return VectorType(like.dtype)(like, types.uint32), emit
