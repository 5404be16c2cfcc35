"""Hiding people and cars. A miss is a leak, so the search is not the one that detection uses."""

import math
from collections.abc import Collection, Iterable

from PIL import Image

from models.detections import DEFAULT_TILES, Detection, SearchOptions
from models.spec import DEFAULT_SIZE, STREET_CLASSES

MIN_SCORE = 0.1
# A hidden box grows by this share of its size and these pixels, in case it was drawn tight.
MARGIN, MARGIN_PIXELS = 0.15, 4
# All that is left of a hidden object is this many colours along its longer side.
CELLS = 5


def search_options(
    size_wh: tuple[int, int],
    *,
    min_score: float | None = None,
    labels: Collection[str] | None = None,
    size: int | None = None,
    tile: bool | None = None,
    max_tiles: int = DEFAULT_TILES,
) -> SearchOptions:
    """Return how to search a picture for what must be hidden. None means the safe default."""
    size = DEFAULT_SIZE if size is None else size
    return SearchOptions(
        min_score=MIN_SCORE if min_score is None else min_score,
        labels=STREET_CLASSES if labels is None else labels,
        max_detections=10**9,
        size=size,
        tile=max(size_wh) > size if tile is None else tile,
        max_tiles=max_tiles,
    )


def hide(image: Image.Image, detections: Iterable[Detection]) -> None:
    """Throw the detail away, in place. A Gaussian blur would only weaken it."""
    for x1, y1, x2, y2 in (each.box for each in detections):
        dx, dy = MARGIN * (x2 - x1) + MARGIN_PIXELS, MARGIN * (y2 - y1) + MARGIN_PIXELS
        left, top = max(0, math.floor(x1 - dx)), max(0, math.floor(y1 - dy))
        right, bottom = min(image.width, math.ceil(x2 + dx)), min(image.height, math.ceil(y2 + dy))
        size = right - left, bottom - top
        coarse = image.reduce(math.ceil(max(size) / CELLS), (left, top, right, bottom))
        image.paste(coarse.resize(size, Image.Resampling.BILINEAR), (left, top))
