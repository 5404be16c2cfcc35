"""Labelled photos, and the set that names their classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.errors import DatasetError, InputError
from models.pictures.decoding import Picture
from models.pictures.sources import read_picture


@dataclass(frozen=True)
class Photo:
    """(G, 4) corners on the upright photo, (G,) indices of classes, and which boxes to ignore.

    COCO's crowds and VOC's difficult objects are ignored: neither objects nor background.
    `digest` is a hash of the file's bytes, by which a photo is known under any name.
    """

    path: Path
    size_wh: tuple[int, int]
    boxes: NDArray[np.float64]
    labels: NDArray[np.int64]
    ignored: NDArray[np.bool_]
    digest: bytes = b""

    def read(self, long_side: int) -> Picture:
        try:
            return read_picture(self.path, long_side)
        except InputError as error:
            raise DatasetError(f"{str(self.path)!r}: {error}") from error


@dataclass(frozen=True)
class Dataset:
    """Photos whose labels index `classes`."""

    photos: Sequence[Photo]
    classes: tuple[str, ...]

    def counts(self) -> dict[str, int]:
        """Return the number of objects of each class, less the ignored ones."""
        labels = [label for photo in self.photos for label in photo.labels[~photo.ignored]]
        counts = np.bincount(np.array(labels, np.int64), minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """Return the same photos with labels that index `classes`. Other boxes are left out."""
        moved = np.array([classes.index(n) if n in classes else -1 for n in self.classes], np.int64)
        photos = []
        for photo in self.photos:
            labels = moved[photo.labels]
            kept = labels >= 0
            boxes, ignored = photo.boxes[kept], photo.ignored[kept]
            photos.append(replace(photo, boxes=boxes, labels=labels[kept], ignored=ignored))
        return Dataset(photos, tuple(classes))
