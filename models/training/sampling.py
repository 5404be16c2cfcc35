"""What training looks at: which photo, which of its objects, and how closely."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from models.datasets import Photo
from models.spec import DEFAULT_SIZE, STREET_CLASSES

# The least and greatest scale, relative to the photo as it is served.
Zoom = tuple[float, float]

# Cars are the rarer class, and objects with a mean side under this are the ones most often missed.
CAR_WEIGHT, HARD_SIDE = 2.0, 96
# Further hard objects add no interest, or a few frames of dense traffic would fill every batch.
MOST_HARD = 8
CENTRED_SHARE = 0.8
# A small photo is enlarged no more than this, since blur teaches little.
MOST_ENLARGEMENT = 1.7
# Zooms rise to keep a subject at this side or more, but no further than `TINY_ZOOM`.
LEAST_SUBJECT, TINY_ZOOM = 20, (0.85, 1.2)


class Sampler:
    """Draws the index of a photo, more often if it has cars or many small objects."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        odds = [_interest(photo) for photo in photos]
        self._bounds = np.cumsum(odds[:-1]) / sum(odds)

    def draw(self, rng: Generator) -> int:
        return int(np.searchsorted(self._bounds, rng.random()))


def draw_subject(photo: Photo, rng: Generator) -> int | None:
    """Return the index of an object to cut around, or None to cut anywhere."""
    odds = np.where(photo.labels == STREET_CLASSES.index("car"), CAR_WEIGHT, 1) * ~photo.ignored
    if not odds.any() or rng.random() >= CENTRED_SHARE:
        return None
    return int(rng.choice(len(odds), p=odds / odds.sum()))


def draw_scale(photo: Photo, subject: int | None, zoom: Zoom, rng: Generator) -> float:
    """Return a factor for the photo's pixels: within `zoom`, or above it for a small subject."""
    if subject is not None:
        need = min(1, LEAST_SUBJECT / _served_sides(photo)[subject] / TINY_ZOOM[0])
        zoom = max(zoom[0], need * TINY_ZOOM[0]), max(zoom[1], need * TINY_ZOOM[1])
    most = min(zoom[1], MOST_ENLARGEMENT * max(photo.size_wh) / DEFAULT_SIZE)
    zoom = min(zoom[0], 0.8 * most), most
    return math.exp(rng.uniform(*np.log(zoom))) * DEFAULT_SIZE / max(photo.size_wh)


def _interest(photo: Photo) -> float:
    rarity = CAR_WEIGHT if STREET_CLASSES.index("car") in photo.labels else 1
    hard = (_served_sides(photo) < HARD_SIDE) & ~photo.ignored
    return rarity * math.sqrt(1 + min(hard.sum(), MOST_HARD))


def _served_sides(photo: Photo) -> NDArray[np.float64]:
    areas = (photo.boxes[:, 2:] - photo.boxes[:, :2]).prod(1)
    return np.sqrt(areas) * DEFAULT_SIZE / max(photo.size_wh)
