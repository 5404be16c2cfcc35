"""Box arithmetic in NumPy. Boxes are (..., 4) corners: x1, y1, x2, y2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]


def area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def longer_side(boxes: Floats) -> Floats:
    return np.maximum(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1])


def intersection(first: Floats, second: Floats) -> Floats:
    """Return the (N, M) areas that (N, 4) boxes share with (M, 4) others."""
    x1, y1, x2, y2 = first.T[:, :, None]
    width = np.minimum(x2, second[:, 2]) - np.maximum(x1, second[:, 0])
    height = np.minimum(y2, second[:, 3]) - np.maximum(y1, second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: Floats, second: Floats) -> Floats:
    """Return the (N, M) intersections over unions. Boxes of no area overlap nothing."""
    shared = intersection(first, second)
    return shared / np.maximum(area(first)[:, None] + area(second) - shared, 1e-12)


def nms(boxes: Floats, scores: Floats, overlap: float, most: int | None = None) -> Integers:
    """Return, best first, the boxes that no better kept box overlaps by more than `overlap`."""
    from models.suppression import suppress  # Numba is slow to import.

    order = np.argsort(-scores, kind="stable")
    kept = np.empty_like(order[:most])
    return order[kept[: suppress(np.array(boxes[order].T, float, order="C"), overlap, kept)]]
