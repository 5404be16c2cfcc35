"""Choosing the frames of unlabelled footage that differ most from one another."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

# A frame that is decoded to pixels only if it is called.
LazyFrame = Callable[[], Image.Image]

THUMBNAIL_WH = (96, 64)
# However long the footage, from half to all of this many frames are compared for each one chosen.
CANDIDATES = 8


def choose_frames(frames: Iterable[LazyFrame], count: int) -> list[int]:
    """Return, in order, the places of at most `count` frames, of which no two are the same."""
    thumbnails: list[NDArray[np.uint8]] = []
    stride = 1
    for place, frame in enumerate(tqdm(frames, "Looking", unit="frame", leave=False, disable=None)):
        if place % stride == 0:
            small = frame().resize(THUMBNAIL_WH, Image.Resampling.BOX).convert("L")
            thumbnails.append(np.asarray(small).ravel())
        if len(thumbnails) > CANDIDATES * count:
            thumbnails, stride = thumbnails[::2], 2 * stride
    return sorted(stride * i for i in _farthest(np.array(thumbnails, np.int16), count))


def _farthest(points: NDArray[np.int16], count: int) -> list[int]:
    """Take, again and again, the point that is farthest from all those taken (Gonzalez 1985)."""
    chosen: list[int] = []
    distances = np.full(len(points), np.inf)
    while len(chosen) < count and distances.any():
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(points - points[chosen[-1]]).sum(1))
    return chosen
