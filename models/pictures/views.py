"""The parts of a picture that the network looks at: the whole of it, and overlapping tiles."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.boxes import Floats, longer_side
from models.pictures.decoding import Picture, fit
from models.spec import COMMON_SIZES, PADDING, STRIDES

# Every input shape costs the runtime a compilation, so a view is padded to the first of `CANVASES`
# that holds it.
SIDES = (192, 320, 384, 480, 640, 800, 960, 1280, 1600, 1920, 2560, 3200, 4096)
CANVASES = (*COMMON_SIZES, *itertools.product(SIDES, SIDES))
# Nothing can be found in a strip thinner than one cell.
LEAST_SIDE = 8
# Neighbouring tiles share this much. What is too large to fit the shared strip is large enough
# for the next layer of tiles, which has half the resolution.
OVERLAP = 0.2
# A layer of tiles must be this much finer than the whole view to be worth its time.
LEAST_GAIN = 1.15
# In a tile, a box this near a cut edge is a fragment, and one this long is left to coarser views.
EDGE, LONGEST = 0.01, 0.5


@dataclass(frozen=True)
class View:
    """A `window` of the full-size picture, seen at `size_wh`."""

    window: tuple[float, float, float, float]
    size_wh: tuple[int, int]
    padded: bool = True
    # A box shorter than this, in the picture's pixels, is left to the finest tiles.
    shortest: float = 0

    def stretched(self) -> "View":
        """Fill whole cells with no padding, for a network whose boxes padding would shift."""
        width, height = (STRIDES[-1] * math.ceil(side / STRIDES[-1]) for side in self.size_wh)
        return replace(self, size_wh=(width, height), padded=False)

    def render(self, picture: Picture) -> NDArray[np.uint8]:
        """Return (H, W, 3) pixels, padded at the right and bottom."""
        image = picture.image
        if image.size != self.size_wh or not self.is_whole(picture.size_wh):
            box = np.array(self.window) / (picture.size_wh * 2) * (image.size * 2)
            box = np.minimum(box, image.size * 2)
            image = image.resize(self.size_wh, Image.Resampling.BILINEAR, tuple(box))
        canvas = next((w, h) for w, h in CANVASES if w >= image.width and h >= image.height)
        if self.padded and canvas != image.size:
            padded = Image.new("RGB", canvas, PADDING)
            padded.paste(image)
            image = padded
        return np.asarray(image)

    def is_whole(self, picture_wh: tuple[int, int]) -> bool:
        return self.window == (0, 0, *picture_wh)

    def to_picture(self, boxes: Floats, clip: bool = True) -> Floats:
        corner, step = self._placement()
        return (self._clip(boxes) if clip else boxes) * step + corner

    def take(self, boxes: Floats) -> NDArray[np.float32]:
        """Return the part of each of the picture's boxes that lies in this view, if any does."""
        corner, step = self._placement()
        own = self._clip((boxes.reshape(-1, 4) - corner) / step).astype(np.float32)
        return own[(own[:, 2:] > own[:, :2]).all(1)]

    def trusts(self, boxes: Floats, picture_wh: tuple[int, int]) -> NDArray[np.bool_]:
        """Tell which of this view's (K, 4) boxes hold whole objects that are its to report."""
        whole = self.is_whole(picture_wh)
        if whole and not self.shortest:
            return np.ones(len(boxes), bool)
        long = longer_side(self.to_picture(boxes)) >= self.shortest
        if whole:
            return long
        side = max(self.size_wh)
        cut = abs(np.subtract(self.window, (0, 0, *picture_wh))) > 0.5
        gaps = np.hstack([boxes[:, :2], self.size_wh - boxes[:, 2:]])
        return long & (longer_side(boxes) < LONGEST * side) & ~(cut & (gaps < EDGE * side)).any(1)

    def _clip(self, boxes: Floats) -> Floats:
        return boxes.clip(0, self.size_wh * 2)

    def _placement(self) -> tuple[Floats, Floats]:
        left, top, right, bottom = self.window
        step = (right - left) / self.size_wh[0], (bottom - top) / self.size_wh[1]
        return np.array([left, top] * 2, float), np.array(step * 2)


def plan_views(picture_wh: tuple[int, int], size: int, max_tiles: int = 0) -> list[View]:
    """Return the whole view, then the finest layers of tiles that number at most `max_tiles`."""
    whole = View((0, 0, *picture_wh), fit(picture_wh, size))
    finest = min(max(picture_wh), size * max_tiles)
    while sum(map(len, layers := _layers(picture_wh, size, finest))) > max_tiles:
        finest = int(finest * 0.9)
    views = [whole]
    if layers:
        # What fits the finest tiles' shared strip is whole in one of them, and a blur elsewhere.
        shortest = (OVERLAP - 3 * EDGE) * size * max(picture_wh) / finest
        coarser = [replace(v, shortest=shortest) for v in itertools.chain([whole], *layers[1:])]
        views = [coarser[0], *layers[0], *coarser[1:]]
    return [v for v in views if min(*v.size_wh, *picture_wh) >= LEAST_SIDE]


def _layers(picture_wh: tuple[int, int], size: int, long_side: int) -> list[list[View]]:
    if long_side < LEAST_GAIN * size:
        return []
    zoomed = fit(picture_wh, long_side)
    width, height = (min(size, side) for side in zoomed)
    across, down = picture_wh[0] / zoomed[0], picture_wh[1] / zoomed[1]
    tiles = [
        View((x * across, y * down, (x + width) * across, (y + height) * down), (width, height))
        for y, x in itertools.product(_starts(zoomed[1], height), _starts(zoomed[0], width))
    ]
    return [tiles, *_layers(picture_wh, size, long_side // 2)]


def _starts(length: int, tile: int) -> list[int]:
    steps = math.ceil((length - tile) / (tile * (1 - OVERLAP)))
    return [round(i * (length - tile) / max(steps, 1)) for i in range(steps + 1)]
