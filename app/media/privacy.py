"""Hiding people and cars. A miss is a leak, so the search is not the one that detection uses.

`python -m benchmarks.privacy` measures what these constants hide, and what they spoil.
"""

import itertools
import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from PIL import Image

from models.detections import DEFAULT_TILES, Box, Detection, SearchOptions
from models.spec import DEFAULT_SIZE

# The threshold for a picture that is seen in one view. Tiles give each object more chances, and
# add more false boxes, so it rises with the picture's side, as far as a 4K frame's.
MIN_SCORE, TILED_MIN_SCORE, TILED_ZOOM = 0.006, 0.15, 6
# A false box spoils as much as it covers. So one of more than these pixels needs a score higher in
# proportion, up to that which is enough for any box.
FREE_AREA, SURE_SCORE = 95**2, 0.33
# A box may be drawn tight, so it grows by these shares of its size, most where the head is.
TOP_MARGIN, SIDE_MARGIN, MARGIN_PIXELS = 0.09, 0.01, 4
# All that is left of a hidden object is this many colours along its longer side.
CELLS = 5
# In video, a box also hides its place in this many frames before and after its own.
HOLD_FRAMES = 5

Frame = TypeVar("Frame")
Region = tuple[int, int, int, int]


@dataclass(frozen=True)
class HidingOptions(SearchOptions):
    """A search, after which a box under `sure_score` is hidden only if it is small enough."""

    sure_score: float = 0

    def select(self, detections: Iterable[Detection]) -> list[Detection]:
        return [each for each in detections if each.score >= self._score_needed(each.box)]

    def _score_needed(self, box: Box) -> float:
        area = (box.x2 - box.x1) * (box.y2 - box.y1)
        return min((self.min_score or 0) * area / FREE_AREA, self.sure_score)


def search_options(
    size_wh: tuple[int, int],
    *,
    min_score: float | None = None,
    labels: str | Collection[str] | None = None,
    size: int | None = None,
    tile: bool | None = None,
    max_tiles: int = DEFAULT_TILES,
) -> HidingOptions:
    """Return how to search a picture for what must be hidden. None means the safe default."""
    size = DEFAULT_SIZE if size is None else size
    tile = max(size_wh) > size if tile is None else tile
    zoom = max(size_wh) / size if tile and size > 0 else 1
    safe = float(np.interp(zoom, (1, TILED_ZOOM), (MIN_SCORE, TILED_MIN_SCORE)))
    return HidingOptions(
        min_score=safe if min_score is None else min_score,
        sure_score=SURE_SCORE if min_score is None else min_score,
        labels=labels,
        size=size,
        tile=tile,
        max_tiles=max_tiles,
        exhaustive=True,
    )


def hide(image: Image.Image, detections: Iterable[Detection]) -> None:
    """Throw the detail away, in place. A Gaussian blur would only weaken it."""
    for region in regions(detections, image.size):
        left, top, right, bottom = region
        size = right - left, bottom - top
        coarse = image.reduce(math.ceil(max(size) / CELLS), region)
        image.paste(coarse.resize(size, Image.Resampling.BILINEAR), (left, top))


def regions(detections: Iterable[Detection], size_wh: tuple[int, int]) -> list[Region]:
    """Return the pixels to hide, less the regions that lie inside another.

    The largest comes last, so that where regions overlap the coarsest colours are left.
    """
    kept: list[Region] = []
    for region in sorted({_grown(each.box, size_wh) for each in detections}, key=_largest_first):
        left, top, right, bottom = region
        is_covered = any(
            x1 <= left and y1 <= top and right <= x2 and bottom <= y2 for x1, y1, x2, y2 in kept
        )
        if left < right and top < bottom and not is_covered:
            kept.append(region)
    return kept[::-1]


def held(
    frames: Iterable[tuple[Frame, Sequence[Detection]]], hold: int = HOLD_FRAMES
) -> Iterator[tuple[Frame, list[Detection]]]:
    """Yield each frame with its own detections and those of `hold` frames on either side."""
    waiting, window = deque[Frame](), deque[Sequence[Detection]](maxlen=2 * hold + 1)
    for index, pair in enumerate(itertools.chain(frames, [None] * hold)):
        window.append(pair[1] if pair else ())
        if pair:
            waiting.append(pair[0])
        if index >= hold:
            yield waiting.popleft(), list(itertools.chain(*window))


def _grown(box: Box, size_wh: tuple[int, int]) -> Region:
    x1, y1, x2, y2 = box
    aside, above = SIDE_MARGIN * (x2 - x1) + MARGIN_PIXELS, TOP_MARGIN * (y2 - y1) + MARGIN_PIXELS
    return (
        max(0, math.floor(x1 - aside)),
        max(0, math.floor(y1 - above)),
        min(size_wh[0], math.ceil(x2 + aside)),
        min(size_wh[1], math.ceil(y2 + MARGIN_PIXELS)),
    )


def _largest_first(region: Region) -> tuple[int, Region]:
    left, top, right, bottom = region
    return -(right - left) * (bottom - top), region
