"""What training looks at: which photo, which of its objects, and how closely."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from models.datasets import Dataset, Photo
from models.spec import DEFAULT_SIZE

# The least and greatest scale, relative to the photo as it is served.
Zoom = tuple[float, float]

# Cars are the rarer class, and objects with a mean side under this are the ones most often missed.
CAR_WEIGHT, HARD_SIDE = 2.5, 96
# Further hard objects add no interest, or a few frames of dense traffic would fill every batch.
MOST_HARD = 8
# A crowd gives many far objects, while one near object fills a crop. Unless they are sought out,
# objects over this side are a tenth as common in crops as in photos.
NEAR_SIDE = 140
CENTRED_SHARE = 0.8
# A small photo is enlarged no more than this, since blur teaches little.
MOST_ENLARGEMENT = 1.7
# Zooms rise to keep a subject at this side or more, but no further than `TINY_ZOOM`.
LEAST_SUBJECT, TINY_ZOOM = 20, (0.85, 1.2)


class Sampler:
    """Draws the index of a photo, more often if it has cars or many small objects.

    Photos without objects take `most_empty` of the draws, or their share of the set if it is less.
    """

    most_empty = 0.1

    def __init__(self, dataset: Dataset) -> None:
        self._weights = np.array([CAR_WEIGHT if name == "car" else 1 for name in dataset.classes])
        odds = np.array([self._interest(photo) for photo in dataset.photos])
        empty = np.array([not len(photo.labels) for photo in dataset.photos])
        if 0 < empty.mean() < 1:
            share = min(self.most_empty, empty.mean())
            odds[empty] = odds[~empty].sum() * share / (1 - share) / empty.sum()
        self._bounds = np.cumsum(odds[:-1]) / odds.sum()

    def draw(self, rng: Generator) -> int:
        return int(np.searchsorted(self._bounds, rng.random()))

    def draw_subject(self, photo: Photo, rng: Generator) -> int | None:
        """Return the index of an object to cut around, or None to cut anywhere."""
        odds = self._weights[photo.labels] * self._subjects(photo)
        if not odds.any() or rng.random() >= CENTRED_SHARE:
            return None
        return int(rng.choice(len(odds), p=odds / odds.sum()))

    def _subjects(self, photo: Photo) -> NDArray[np.bool_]:
        return ~photo.ignored

    def _interest(self, photo: Photo) -> float:
        rarity = float(self._weights[photo.labels].max(initial=1))
        hard = (_served_sides(photo) < HARD_SIDE) & ~photo.ignored
        return rarity * math.sqrt(1 + min(hard.sum(), MOST_HARD))


class NearSampler(Sampler):
    """Draws the photos that have large objects, and those objects as their subjects."""

    # Or whatever fills a frame, be it a cat or a sofa, would be learnt as a person or a car.
    most_empty = 0.25

    def _subjects(self, photo: Photo) -> NDArray[np.bool_]:
        near = _near(photo)
        return near if near.any() else super()._subjects(photo)

    def _interest(self, photo: Photo) -> float:
        # Never zero, since a set may have no large object at all.
        return 0.02 + math.sqrt((self._weights[photo.labels] * _near(photo)).sum())


def draw_scale(photo: Photo, subject: int | None, zoom: Zoom, rng: Generator) -> float:
    """Return a factor for the photo's pixels: within `zoom`, or above it for a small subject."""
    if subject is not None:
        need = min(1, LEAST_SUBJECT / _served_sides(photo)[subject] / TINY_ZOOM[0])
        zoom = max(zoom[0], need * TINY_ZOOM[0]), max(zoom[1], need * TINY_ZOOM[1])
    most = min(zoom[1], _most_zoom(photo))
    zoom = min(zoom[0], 0.8 * most), most
    return math.exp(rng.uniform(*np.log(zoom))) * DEFAULT_SIZE / max(photo.size_wh)


def _near(photo: Photo) -> NDArray[np.bool_]:
    return (_served_sides(photo) * min(1, _most_zoom(photo)) >= NEAR_SIDE) & ~photo.ignored


def _most_zoom(photo: Photo) -> float:
    return MOST_ENLARGEMENT * max(photo.size_wh) / DEFAULT_SIZE


def _served_sides(photo: Photo) -> NDArray[np.float64]:
    areas = (photo.boxes[:, 2:] - photo.boxes[:, :2]).prod(1)
    return np.sqrt(areas) * DEFAULT_SIZE / max(photo.size_wh)
