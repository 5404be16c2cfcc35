"""Which level of a pyramid a box is pooled from. This serves arrays and tensors alike."""

from collections.abc import Sequence
from typing import Any

# A box is pooled from the finest map on which its mean side is under this many cells.
MOST_CELLS = 16


def choose_maps(boxes: Any, scales: Sequence[float]) -> Any:
    """Return the map of a fine-to-coarse pyramid that each of (K, 4) boxes is pooled from."""
    choice = 0 * (boxes[:, 0] < 0)
    if len(scales) == 1:
        return choice
    sides = (boxes[:, 2:] - boxes[:, :2]).clip(min=0)
    area = sides[:, 0] * sides[:, 1]
    return sum((area >= (MOST_CELLS / scale) ** 2 for scale in scales[:-1]), choice)
