"""Non-maximum suppression, compiled: an exhaustive search gives it tens of thousands of boxes."""

from pooling.kernels.cpu.jit import Array, kernel


@kernel
def suppress(corners: Array, overlap: float, kept: Array) -> int:
    """Fill `kept` with indices into (4, K) corners that come best first, and return their number.

    The kept boxes move to the front of `corners`, so that the inner loop runs on vectors.
    """
    count = 0
    for i in range(corners.shape[1]):
        if count == len(kept):
            break
        x1, y1, x2, y2 = corners[0, i], corners[1, i], corners[2, i], corners[3, i]
        area, clashes = (x2 - x1) * (y2 - y1), 0
        for j in range(count):
            left, top, right, bottom = corners[0, j], corners[1, j], corners[2, j], corners[3, j]
            width, height = min(x2, right) - max(x1, left), min(y2, bottom) - max(y1, top)
            shared = max(width, 0.0) * max(height, 0.0)
            clashes += shared > overlap * (area + (right - left) * (bottom - top) - shared)
        if not clashes:
            corners[0, count], corners[1, count] = x1, y1
            corners[2, count], corners[3, count] = x2, y2
            kept[count] = i
            count += 1
    return count
