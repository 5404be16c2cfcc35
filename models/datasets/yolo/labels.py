"""The lines of a YOLO label file."""

import re
from collections.abc import Iterator
from pathlib import Path

from models.datasets.collector import Label
from models.datasets.yolo.description import Description
from models.errors import InputError

LABEL_START = re.compile(rb"\W*\d+\s+[\d.]+\s")


def holds_labels(file: Path) -> bool:
    """Tell a label file from a note or a list of photos."""
    return LABEL_START.match(file.read_bytes()) is not None


def read_labels(file: Path, description: Description) -> Iterator[Label]:
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
        if line.strip():
            try:
                yield _label(line, description)
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None


def _label(line: str, description: Description) -> Label:
    """Read a box, which a score or keypoints may follow, or the bounding box of a polygon."""
    try:
        index, *values = map(float, line.split())
    except ValueError:
        index, values = 0, []
    if len(values) == 5 or description.has_keypoints:
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        raise InputError(f"expected 'class x y width height' or a polygon, got {line[:80]!r}")
    if index not in description.names:
        raise InputError(f"class {index:g} has no name in {description.file.name}")
    if not all(-1 <= value <= (1.01 if len(values) == 4 else 2) for value in values):
        raise InputError("a box must be in shares of the photo, from 0 to 1")
    if len(values) == 4:
        x, y, width, height = values
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:
        xs, ys = values[::2], values[1::2]
        corners = min(xs), min(ys), max(xs), max(ys)
    return Label(description.names[int(index)], corners, relative=True)
