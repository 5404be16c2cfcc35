"""How the values of a bin become one, and how its gradient goes back.

The formulas are those of `pooling.reductions`. Each pass over a bin folds a step over its values:
`step(state, value)` returns the next state, and in a backward pass the value's gradient too.
"""

import triton
import triton.language as tl

from pooling.kernels.gpu.regions import add, count_points, read


@triton.jit
def pool(
    bin: tl.tuple, zero: tl.tensor, option: tl.tensor, KIND: tl.constexpr, SAMPLED: tl.constexpr
) -> tl.tensor:
    """Reduce a bin that is not empty. `option` is p, or uniform numbers for a draw."""
    if KIND == "max":
        (pooled,) = _fold(_larger, (zero - float("inf"),), bin, SAMPLED)
    elif KIND == "mean":
        (total,) = _fold(_sum, (zero,), bin, SAMPLED)
        pooled = total / count_points(bin).to(zero.dtype)
    elif KIND == "lp":
        peak, scale, mean = _mean_power(bin, zero, option, SAMPLED)
        pooled = tl.where(peak == scale, scale * _power(mean, 1 / option), peak)
    else:
        peak, scale, total, squares = _weigh(bin, zero, SAMPLED)
        if KIND == "draw":
            drawn = _fold(_draw, (zero, zero, zero, zero, scale, total * option), bin, SAMPLED)[0]
        else:
            drawn = scale * (squares / tl.maximum(total, 0.5))
        pooled = tl.where(peak == scale, drawn, peak)
    return pooled


@triton.jit
def spread(
    bin: tl.tuple, grad: tl.tensor, option: tl.tensor, KIND: tl.constexpr, SAMPLED: tl.constexpr
) -> tl.tensor:
    """Add the gradient of the bin's image to its sums, and return that of p."""
    zero = tl.full(grad.shape, 0.0, grad.dtype)
    grad_p = zero
    if KIND == "max":
        peak = pool(bin, zero, option, KIND, SAMPLED)
        _fold(_max_share, (grad, peak), bin, SAMPLED, True)
    elif KIND == "mean":
        _fold(_mean_share, (grad / count_points(bin).to(grad.dtype),), bin, SAMPLED, True)
    elif KIND == "lp":
        peak, scale, mean = _mean_power(bin, zero, option, SAMPLED)
        grad = grad * _power(mean, 1 / option) / (mean * count_points(bin).to(grad.dtype))
        state = zero, grad, scale, option, tl.log(mean) / option
        grad_p = _fold(_lp_share, state, bin, SAMPLED, True)[0] / option
    else:
        peak, scale, total, squares = _weigh(bin, zero, SAMPLED)
        if KIND == "draw":
            winner = _fold(_draw, (zero, zero, zero, zero, scale, total * option), bin, SAMPLED)[1]
            _fold(_drawn_share, (winner, grad), bin, SAMPLED, True)
        else:
            total = tl.maximum(total, 0.5)
            _fold(_expected_share, (grad / total, scale, squares / total), bin, SAMPLED, True)
    return grad_p


@triton.jit
def _fold(
    step: tl.constexpr,
    state: tl.tuple,
    bin: tl.tuple,
    SAMPLED: tl.constexpr,
    BACKWARD: tl.constexpr = False,
) -> tl.tuple:
    _, _, _, _, rows, columns = bin
    y = rows[0]
    while y < rows[1]:
        x = columns[0]
        while x < columns[1]:
            if BACKWARD:
                state, share = step(state, read(bin, y, x, SAMPLED))
                add(bin, y, x, share, SAMPLED)
            else:
                state = step(state, read(bin, y, x, SAMPLED))
            x += 1
        y += 1
    return state


@triton.jit
def _larger(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    return (tl.where((value > state[0]) | (value != value), value, state[0]),)


@triton.jit
def _max_share(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    owed, peak = state
    won = (value == peak) | (value != value)
    return (tl.where(won, 0.0, owed), peak), tl.where(won, owed, 0.0)


@triton.jit
def _sum(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    return (state[0] + value,)


@triton.jit
def _mean_share(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    return state, state[0]


@triton.jit
def _scale(peak: tl.tensor) -> tl.tensor:
    """Return the peak, or 1 where it is 0, infinite or NaN, and so is the result itself."""
    return tl.where((peak > 0) & (peak < float("inf")), peak, 1.0)


@triton.jit
def _ratio(magnitude: tl.tensor, scale: tl.tensor) -> tl.tensor:
    """A GPU's division can miss 1 by a bit, which a large power would blow up."""
    return tl.where(magnitude >= scale, 1.0, tl.minimum(magnitude / scale, 1.0))


@triton.jit
def _power(base: tl.tensor, exponent: tl.tensor) -> tl.tensor:
    positive = base > 0
    return tl.where(positive, tl.exp2(exponent * tl.log2(tl.where(positive, base, 1.0))), 0.0)


@triton.jit
def _mean_power(bin: tl.tuple, zero: tl.tensor, p: tl.tensor, SAMPLED: tl.constexpr) -> tl.tuple:
    """Return the largest magnitude, its scale, and the mean power of scaled magnitudes."""
    (peak,) = _fold(_larger_magnitude, (zero,), bin, SAMPLED)
    scale = _scale(peak)
    total = _fold(_sum_powers, (zero, scale, p), bin, SAMPLED)[0]
    return peak, scale, tl.maximum(total, 1.0) / count_points(bin).to(zero.dtype)


@triton.jit
def _larger_magnitude(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    return _larger(state, tl.abs(value))


@triton.jit
def _sum_powers(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    total, scale, p = state
    return total + _power(_ratio(tl.abs(value), scale), p), scale, p


@triton.jit
def _lp_share(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    grad_p, grad, scale, p, log_root = state
    ratio = _ratio(tl.abs(value), scale)
    share = grad * _power(ratio, p - 1)
    grad_p += share * tl.abs(value) * (tl.log(tl.where(ratio > 0, ratio, 1.0)) - log_root)
    return (grad_p, grad, scale, p, log_root), tl.where(value < 0, -share, share)


@triton.jit
def _weigh(bin: tl.tuple, zero: tl.tensor, SAMPLED: tl.constexpr) -> tl.tuple:
    """Return the largest weight, its scale, and the scaled weights' sum and sum of squares."""
    (peak,) = _fold(_larger, (zero,), bin, SAMPLED)
    total, squares, scale = _fold(_sum_weights, (zero, zero, _scale(peak)), bin, SAMPLED)
    return peak, scale, total, squares


@triton.jit
def _sum_weights(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    total, squares, scale = state
    share = tl.where(value > 0, value / scale, 0.0)
    return total + share, squares + share * share, scale


@triton.jit
def _expected_share(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    grad, scale, result = state
    return state, tl.where(value > 0, grad * (2 * (value / scale) - result), 0.0)


@triton.jit
def _draw(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    """Keep the last value with weight that starts by the mark, and its place counted from 1."""
    drawn, winner, place, before, scale, mark = state
    won, place = (value > 0) & (before <= mark), place + 1
    before += tl.where(value > 0, value / scale, 0.0)
    return tl.where(won, value, drawn), tl.where(won, place, winner), place, before, scale, mark


@triton.jit
def _drawn_share(state: tl.tuple, value: tl.tensor) -> tl.tuple:
    countdown, grad = state
    return (countdown - 1, grad), tl.where(countdown == 1, grad, 0.0)
