"""What an object looks like: the colours of its box's middle, in bands from top to bottom.

The head's pooled features would be free, but they were trained to make all people alike.
"""

import numpy as np
from PIL import Image

from models.boxes import Floats
from models.pictures.decoding import Picture

BANDS, LEVELS = 4, 6
SAMPLES_WH = (8, 24)
# The share of a box's width, on each side, that is mostly background.
SIDE = 0.25
LENGTH = BANDS * LEVELS**3
# Levels are finer among dark colours, as most clothes are.
_LEVEL = (np.sqrt(np.arange(256) / 256) * LEVELS).astype(int)


def describe(picture: Picture, boxes: Floats) -> Floats:
    """Return (D, LENGTH) unit vectors, whose products are Bhattacharyya coefficients."""
    image, count = picture.image, len(boxes)
    corners = boxes * np.tile(np.divide(image.size, picture.size_wh), 2)
    corners[:, ::2] += np.diff(corners[:, ::2]) * (SIDE, -SIDE)
    patches = b"".join(
        image.resize(SAMPLES_WH, Image.Resampling.NEAREST, box).tobytes()
        for box in corners.clip(0, image.size * 2).tolist()
    )
    samples = SAMPLES_WH[0] * SAMPLES_WH[1]
    levels = _LEVEL[np.frombuffer(patches, np.uint8)].reshape(count * BANDS, samples // BANDS, 3)
    bins = levels @ (LEVELS**2, LEVELS, 1) + LEVELS**3 * np.arange(count * BANDS)[:, None]
    histograms = np.bincount(bins.ravel(), minlength=count * LENGTH).reshape(count, LENGTH)
    return np.sqrt(histograms / samples, dtype=np.float32)


def unlikeness(known: Floats, seen: Floats) -> Floats:
    """Return (T, D) distances, from 0 for the same colours to 1 for none in common."""
    # Not `@`, which would wake BLAS's threads to spin beside the model's.
    products = np.einsum("tc,dc->td", known, seen)
    return 1 - products / np.linalg.norm(known, axis=1, keepdims=True)
