"""The checks that the readers of every format share."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.datasets.names import class_mapping, class_name, class_names
from models.datasets.photo import Dataset, Photo
from models.datasets.splits import MissingPartError
from models.errors import InputError
from models.pictures.decoding import decode, open_image, upright_size

# The header of any other format says nothing of whether its pixels are all there.
SELF_CHECKING = ("WEBP", "AVIF", "HEIF")
# A JPEG is quickest to check at a fraction of its size.
CHECKED_SIDE = 64


class Label(NamedTuple):
    """A box as a file gives it: corners in pixels, or else `relative` to the photo's size."""

    name: str
    corners: Sequence[float]
    ignored: bool = False
    relative: bool = False


class Collector:
    """Gathers photos, and every problem among them, so that one run names them all."""

    def __init__(self, classes: Iterable[str] | None, mapping: Mapping[str, str]) -> None:
        self.wanted = None if classes is None else class_names(classes)
        self.mapping = class_mapping(mapping)
        self.photos: list[Photo] = []
        self.problems: list[str] = []
        self.named: set[str] = set()
        self.other_classes: Counter[str] = Counter()
        # What is worth a warning, such as "boxes have no area", and the photos where it occurs.
        self.remarks: dict[str, list[Path]] = {}
        self._indices = {name: i for i, name in enumerate(self.wanted or ())}

    @contextmanager
    def reading(self, place: object) -> Iterator[None]:
        """Note what goes wrong in the block as a problem at `place`, and go on."""
        try:
            yield
        except MissingPartError:
            raise
        except UnicodeError:
            self.problems.append(f"{place}: this is not UTF-8 text; save it as UTF-8")
        except FileNotFoundError as error:
            self.problems.append(f"{place}: {error.filename} does not exist")
        except RecursionError:
            self.problems.append(f"{place}: it is nested too deeply")
        except (OSError, ValueError, SyntaxError) as error:
            self.problems.append(f"{place}: {error}")

    def declare(self, text: str) -> str:
        """Return the class of a name in the data. Classes keep the order of their declaration."""
        name = class_name(text)
        self.named.add(name)
        name = self.mapping.get(name, name)
        if self.wanted is None:
            self._indices.setdefault(name, len(self._indices))
        return name

    def remark(self, what: str, path: Path) -> None:
        self.remarks.setdefault(what, []).append(path)

    def add(
        self,
        path: Path,
        labels: Iterable[Label],
        stated_wh: tuple[float, float] = (0, 0),
        stated_unrotated: bool = False,
    ) -> None:
        """Check a photo and its boxes against each other, and against the size that was stated."""
        data = path.read_bytes()
        image = open_image(data)
        stored, size = image.size, upright_size(image)
        if image.format not in SELF_CHECKING and decode(data, CHECKED_SIDE).warnings:
            self.remark("photo(s) are cut short or damaged, and partly read as grey", path)
        if all(stated_wh) and stated_wh != size and not (stated_unrotated and stated_wh == stored):
            raise InputError(_size_mismatch(path, stated_wh, size, stored))

        boxes, classes, ignored = [], [], []
        for label in labels:
            name = self.declare(label.name)
            if name not in self._indices:
                self.other_classes[name] += 1
            elif (box := _fit(label, path, size)) is None:
                self.remark("box(es) with no area are left out", path)
            else:
                boxes.append(box)
                classes.append(self._indices[name])
                ignored.append(label.ignored)
        arrays = np.reshape(boxes, (-1, 4)), np.array(classes, np.int64), np.array(ignored, bool)
        self.photos.append(Photo(path, size, *arrays, hashlib.sha256(data).digest()))

    def dataset(self) -> Dataset:
        return Dataset(self.photos, tuple(self._indices))


def _fit(label: Label, path: Path, size_wh: tuple[int, int]) -> NDArray[np.float64] | None:
    """Return a box in pixels, cut to the photo, or None if it is flat."""
    box = np.multiply(label.corners, size_wh * 2 if label.relative else 1, dtype=np.float64)
    if not np.isfinite(box).all() or (box[2:] < box[:2]).any():
        fault = "is not a rectangle"
    elif (box[:2] > size_wh).any() or (box[2:] < 0).any():
        fault = f"lies outside {path.name}, which is {size_wh[0]}×{size_wh[1]}"
    else:
        box = box.clip(0, size_wh * 2)
        return box if (box[2:] > box[:2]).all() else None
    corners = ", ".join(f"{each:g}" for each in label.corners)
    raise InputError(f"the {label.name} box with corners {corners} {fault}")


def _size_mismatch(
    path: Path, stated: tuple[float, float], upright: tuple[int, int], stored: tuple[int, int]
) -> str:
    sizes = f"labelled at {stated[0]:g}×{stated[1]:g}, but {path.name} is {upright[0]}×{upright[1]}"
    if stated != stored:
        return f"{sizes}; use the photo that was labelled"
    return (
        f"{sizes} once turned by its EXIF orientation. If the boxes were drawn on the upright "
        "photo, swap the width and height in the labels; if on the sideways one, remove the tag "
        "(exiftool -Orientation= PHOTO)"
    )
