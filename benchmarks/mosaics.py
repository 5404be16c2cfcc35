"""4K frames with labels, for which no public set is at hand: grids of photos at their own size."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from models.datasets import Photo
from models.pictures.sources import read_picture
from models.spec import PADDING

FRAME_WH, CELL_WH, FRAMES = (3840, 2160), (640, 540), 8


def mosaics(photos: Sequence[Photo], folder: Path) -> Iterator[Photo]:
    fitting = (each for each in photos if np.less_equal(each.size_wh, CELL_WH).all())
    across, down = (range(0, FRAME_WH[axis], CELL_WH[axis]) for axis in (0, 1))
    for i in range(FRAMES):
        frame, parts = Image.new("RGB", FRAME_WH, PADDING), []
        for corner, photo in zip([(x, y) for y in down for x in across], fitting, strict=False):
            frame.paste(read_picture(photo.path).image, corner)
            parts.append((photo.boxes + corner * 2, photo.labels, photo.ignored))
        frame.save(path := folder / f"{i}.jpg", quality=95)
        boxes, labels, ignored = map(np.concatenate, zip(*parts, strict=True))
        yield Photo(path, FRAME_WH, boxes, labels, ignored)
