"""Pictures with one red mark, and a backend that finds it in place of a network."""

from pathlib import Path

import numpy as np
from PIL import Image

from models.backends import Prediction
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


class MarkFinder:
    """Gives the mark the `logits` of its `classes`, and counts its `searches`."""

    max_batch = streams = 1

    def __init__(self):
        self.classes, self.logits, self.searches = ("pedestrian", "car"), (-9, 3), 0

    def __call__(self, frames):
        (frame,) = frames
        self.searches += 1
        red, green = (frame.pixels[..., i].astype(np.int16) for i in (0, 1))
        box = Image.fromarray(red - green > 128).getbbox()
        boxes, logits = np.reshape(box or [], (-1, 4)).astype(float), np.array([self.logits], float)
        return [Prediction(boxes, logits[: len(boxes)], boxes, logits[: len(boxes)])]
