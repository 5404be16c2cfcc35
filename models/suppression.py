"""Loops over pairs of boxes, compiled: an exhaustive search has tens of thousands of them.

Shapes: K boxes, D of them kept. Corners are (4, K), so that inner loops run on vectors.
"""

from pooling.kernels.cpu.jit import Array, helper, kernel


@kernel
def suppress(corners: Array, overlap: float, kept: Array) -> int:
    """Fill `kept` with the distinct boxes, given best first, and return their number.

    They also move to the front of `corners`.
    """
    count = 0
    for i in range(corners.shape[1]):
        if count == len(kept):
            break
        clashes = 0
        for j in range(count):
            clashes += _iou(corners, i, j) > overlap
        if not clashes:
            for side in range(4):
                corners[side, count] = corners[side, i]
            kept[count] = i
            count += 1
    return count


@kernel
def vote(
    corners: Array,
    quality: Array,
    ceiling: Array,
    kept: Array,
    same: float,
    merged: Array,
    crowding: Array,
) -> None:
    """Let the boxes of one object vote on its sides (Gidaris and Komodakis 2015).

    `kept` comes best first. (D, 4) `merged` and (D,) `crowding` start at zero, and the latter gets
    each one's greatest overlap with a better one. No box votes on a quality above its `ceiling`.
    """
    for d, i in enumerate(kept):
        total = 0.0
        for j in range(len(quality)):
            overlap = _iou(corners, i, j)
            if overlap >= same and ceiling[j] >= quality[i]:
                weight = (overlap * quality[j]) ** 2
                total += weight
                for side in range(4):
                    merged[d, side] += weight * corners[side, j]
        for side in range(4):
            merged[d, side] /= total
        for better in range(d):
            crowding[d] = max(crowding[d], _iou(corners, i, kept[better]))


@helper
def _iou(corners: Array, i: int, j: int) -> float:
    x1, y1, x2, y2 = corners[0, i], corners[1, i], corners[2, i], corners[3, i]
    left, top, right, bottom = corners[0, j], corners[1, j], corners[2, j], corners[3, j]
    width, height = min(x2, right) - max(x1, left), min(y2, bottom) - max(y1, top)
    shared: float = max(width, 0.0) * max(height, 0.0)
    union: float = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared
    return shared / max(union, 1e-12)
