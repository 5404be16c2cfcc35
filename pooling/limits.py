"""The limits on boxes, which the reference path and every kernel share. This needs no PyTorch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Box edges are clamped to this many cells, so that every later sum fits 32 bits.
FARTHEST = 2.0**29
# RoIAlign's adaptive samples along a bin's side stop at twice the map's length, plus this.
SPARE_SAMPLES = 32
# The largest finite fp32 number, rounded down.
_HUGE = 3.4e38


def check_rois(rois: NDArray[np.float32], images: int) -> None:
    good = np.isfinite(rois).all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < images)
    if not good.all():
        row = good.argmin()
        raise ValueError(
            f"box {row} is {rois[row].tolist()}: it needs finite corners and an image index "
            f"from 0 to {images - 1}"
        )


def check_scales(scales: Sequence[float]) -> list[float]:
    if not len(scales) or not all(0 < scale < _HUGE for scale in scales):
        raise ValueError(f"spatial scales must be positive and finite, got {list(scales)}")
    if any(scales[i] < scales[i + 1] for i in range(len(scales) - 1)):
        raise ValueError(f"spatial scales must run from fine to coarse, got {list(scales)}")
    return [float(scale) for scale in scales]
