"""Pictures with one red mark, and a stand-in for a detector that finds it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from models import Box, Detection
from tests.pictures import saved

MARK = (32, 16, 64, 80)


def marked(colour="red"):
    """A grey picture whose mark has black stripes, which blurring wipes out."""
    image = Image.new("RGB", (128, 96), "grey")
    image.paste(colour, MARK)
    for x in range(MARK[0] + 6, MARK[2] - 6, 8):
        image.paste("black", (x, MARK[1], x + 2, MARK[3]))
    return image


def is_sharp(image):
    return np.abs(np.diff(np.asarray(image.convert("L").crop(MARK), int)[:, 3:-3])).max() > 30


def put(*names, data=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(saved(marked()) if data is None else data)


def names(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


@dataclass(frozen=True)
class MarkFinder:
    name: str = "marks"
    classes: tuple[str, ...] = ("pedestrian", "car")
    engine: Callable | None = None
    searches: list = field(default_factory=list)

    def search(self, picture, options):
        self.searches.append(options)
        red, green, _ = np.asarray(picture.image, int).transpose(2, 0, 1)
        box = Image.fromarray(red - green > 128).getbbox()
        return [Detection(self.classes[-1], 0.9, Box(*map(float, box)))] if box else []
