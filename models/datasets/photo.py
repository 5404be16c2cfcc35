"""A labelled photo, and the checks that the readers of every format share."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.config import CLASSES
from models.errors import DatasetError, InputError
from models.pictures.decoding import Picture, open_image, read_picture, upright_size

CLASS_OF = {name: i for i, name in enumerate(CLASSES)} | {"person": CLASSES.index("pedestrian")}


@dataclass(frozen=True)
class Photo:
    """(G, 4) corners on the upright photo, (G,) indices of classes, and which boxes to ignore.

    COCO's crowds and VOC's difficult objects are ignored: neither objects nor background.
    """

    path: Path
    size_wh: tuple[int, int]
    boxes: NDArray[np.float64]
    labels: NDArray[np.int64]
    ignored: NDArray[np.bool_]

    def read(self, long_side: int) -> Picture:
        try:
            return read_picture(self.path, long_side)
        except InputError as error:
            raise DatasetError(f"{self.path}: {error}") from error


class Label(NamedTuple):
    name: str
    corners: Sequence[float]
    ignored: bool = False


class Collector:
    """Gathers photos, and every problem among them, so that one run names them all."""

    def __init__(self) -> None:
        self.photos: list[Photo] = []
        self.problems: list[str] = []
        self.other_classes: Counter[str] = Counter()

    @contextmanager
    def reading(self, place: object) -> Iterator[None]:
        """Note what goes wrong in the block as a problem at `place`, and go on."""
        try:
            yield
        except KeyError as error:
            self.problems.append(f"{place}: {error} is missing")
        except FileNotFoundError as error:
            self.problems.append(f"{place}: {error.filename} does not exist")
        except (OSError, ValueError, TypeError, AttributeError, SyntaxError) as error:
            self.problems.append(f"{place}: {error}")

    def add(
        self,
        path: Path,
        labels: Iterable[Label],
        stated_wh: tuple[int, int] = (0, 0),
        relative: bool = False,
    ) -> None:
        """Check a photo and its boxes, which are in pixels or else `relative` to its size."""
        size = width, height = upright_size(open_image(path.read_bytes()))
        if all(stated_wh) and stated_wh != size:
            raise InputError(
                f"labelled at {stated_wh[0]}×{stated_wh[1]}, but {path.name} is {width}×{height} "
                "once upright (EXIF orientation applied)"
            )
        boxes, classes, ignored = [], [], []
        for label in labels:
            name = label.name.strip().lower()
            if name not in CLASS_OF:
                self.other_classes[name] += 1
                continue
            box = np.multiply(label.corners, size * 2 if relative else 1).clip(0, size * 2)
            if not all(map(math.isfinite, label.corners)) or (box[2:] <= box[:2]).any():
                corners = ", ".join(f"{each:g}" for each in label.corners)
                raise InputError(
                    f"the {name} box with corners {corners} has no area in {path.name}"
                )
            boxes.append(box)
            classes.append(CLASS_OF[name])
            ignored.append(label.ignored)
        arrays = np.reshape(boxes, (-1, 4)), np.array(classes, np.int64), np.array(ignored, bool)
        self.photos.append(Photo(path, size, *arrays))
