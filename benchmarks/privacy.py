"""`python -m benchmarks.privacy DEV_JSON`: the heads that blurring hides, and what it spoils.

The labels have no heads, so a head is the middle half of the top fifth of a person's box. It is
hidden if nine tenths of it are. Spoiled are the hidden pixels outside every labelled box.
"""

import argparse
import math
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.media.privacy import regions, search_options
from benchmarks.measure import print_table
from benchmarks.mosaics import mosaics
from models import Detection, Detector
from models.datasets import Photo, read_dataset

CLASSES = ("pedestrian", "car")
LEAST_HEIGHT, LEAST_COVER = 32, 0.9


@dataclass
class Tally:
    heads: int = 0
    hidden: int = 0
    background: int = 0
    spoiled: int = 0

    def add(self, photo: Photo, detections: Iterable[Detection]) -> None:
        blurred = mask(regions(detections, photo.size_wh), photo.size_wh)
        background = ~mask(photo.boxes.tolist(), photo.size_wh)
        self.background += int(np.count_nonzero(background))
        self.spoiled += int(np.count_nonzero(background & blurred))
        for x1, y1, x2, y2 in photo.boxes[(photo.labels == 0) & ~photo.ignored]:
            width, height = x2 - x1, y2 - y1
            if height >= LEAST_HEIGHT:
                head = pixels((x1 + width / 4, y1, x2 - width / 4, y1 + height / 5))
                self.heads += 1
                self.hidden += bool(blurred[head].mean() >= LEAST_COVER)

    def cells(self) -> list[str]:
        hidden, spoiled = 100 * self.hidden / self.heads, 100 * self.spoiled / self.background
        return [f"{hidden:.1f} % of {self.heads}", f"{spoiled:.1f} %"]


def pixels(box: Sequence[float]) -> tuple[slice, slice]:
    x1, y1, x2, y2 = box
    return slice(int(y1), math.ceil(y2)), slice(int(x1), math.ceil(x2))


def mask(boxes: Iterable[Sequence[float]], size_wh: tuple[int, int]) -> NDArray[np.bool_]:
    covered = np.zeros(size_wh[::-1], bool)
    for box in boxes:
        covered[pixels(box)] = True
    return covered


def measure(detector: Detector, photos: Iterable[Photo], factors: list[float]) -> list[Tally]:
    """Search once, at the lowest multiple of the default threshold, and tally each multiple."""
    tallies = [Tally() for _ in factors]
    for photo in photos:
        options = search_options(photo.size_wh)
        default = options.min_score
        assert default is not None
        lowest = replace(options, min_score=min(factors) * default)
        found = detector.search(photo.read(options.long_side), lowest)
        for factor, tally in zip(factors, tallies, strict=True):
            likely = found[found.scores >= factor * default]
            tally.add(photo, replace(options, min_score=factor * default).select(likely))
    return tallies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the dev set's COCO file")
    parser.add_argument("--model", default="small")
    parser.add_argument(
        "--factors", type=float, nargs="+", default=[1.0], help="multiples of the threshold to try"
    )
    parser.add_argument("--every", type=int, default=1, help="use one picture in this many")
    given = parser.parse_args()
    model, labelled = Detector.load(given.model), read_dataset(given.data, classes=CLASSES).photos
    with tempfile.TemporaryDirectory() as folder:
        sets = {"dev photos": labelled, "4K mosaics": list(mosaics(labelled, Path(folder)))}
        rows = [
            [name, f"{factor:g} × default", *tally.cells()]
            for name, each in sets.items()
            for factor, tally in zip(
                given.factors, measure(model, each[:: given.every], given.factors), strict=True
            )
        ]
    print_table([model.name, "threshold", "heads hidden", "rest spoiled"], rows)
