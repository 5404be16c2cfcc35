"""`python -m scripts.dataset --clones FOLDER --out FOLDER`: build train.json and street.json.

Photos come from the repositories in `sources`. Copies, and anything in the validation sets or in
VOC 2007 test, are dropped. Boxes that people omitted come from the committed finds of a teacher,
and carry `"model_labelled": true`. A photo that needs such finds and has none is left out, unless
`--teacher` names a model to make them.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from models import Detector
from scripts.dataset import sources
from scripts.dataset.annotations import CAR, PEDESTRIAN, VEHICLE
from scripts.dataset.clones import Clones
from scripts.dataset.completion import (
    DOUBTFUL,
    FINDS,
    SURE,
    complete,
    label,
    load_finds,
    needs_teacher,
)
from scripts.dataset.photos import Photo, distinct, read_source

CATEGORIES = {PEDESTRIAN: 1, CAR: 3, VEHICLE: 3}


def build(
    clones: Clones, out: Path, groups: Sequence[str], teacher: str | None, doubts: Sequence[float]
) -> None:
    def read(chosen: Iterable[sources.Source]) -> list[Photo]:
        return [photo for source in chosen for photo in read_source(source, clones)]

    street = read(sources.STREET)
    held_out = [*street, *read([sources.DEV, sources.VOC_TEST])]
    photos = distinct(read(each for each in sources.TRAINING if each.group in groups), held_out)
    if teacher:
        label(list(filter(needs_teacher, photos)), Detector.load(teacher))
    finds = load_finds(FINDS, *doubts)
    photos = [each for each in photos if each.name in finds or not needs_teacher(each)]
    write([complete(each, finds.get(each.name, [])) for each in photos], out / "train.json")
    write(street, out / "street.json")


def write(photos: Sequence[Photo], file: Path) -> None:
    """Write a COCO file with its photos in a folder beside it, and print what it holds."""
    file.with_suffix("").mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    counts: dict[str, Counter[str]] = {}
    for i, photo in enumerate(photos):
        name, (width, height) = f"{file.stem}/{photo.name}.jpg", photo.open().size
        (file.parent / name).write_bytes(photo.jpeg)
        images.append({"id": i, "file_name": name, "width": width, "height": height})
        count = counts.setdefault(photo.source.group, Counter())
        count["photos"] += 1
        for each in photo.annotations:
            x1, y1, x2, y2 = np.multiply(each.corners, (width, height) * 2).round(2)
            if min(x2 - x1, y2 - y1) > 0:
                by_model = each.score is not None
                count["ignored" if each.ignored else by_model * "model-labelled " + each.label] += 1
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": i,
                        "category_id": CATEGORIES[each.label],
                        "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                        "iscrowd": int(each.ignored),
                        "model_labelled": by_model,
                    }
                )
    categories = [{"id": CATEGORIES[name], "name": name} for name in (PEDESTRIAN, CAR)]
    file.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    for group, count in counts.items():
        print(file.name, group, dict(count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, required=True, help="holds, or gets, OWNER/NAME")
    parser.add_argument("--out", type=Path, required=True)
    known = sorted({each.group for each in sources.TRAINING})
    parser.add_argument("--groups", nargs="+", choices=known, default=known, help="train on these")
    parser.add_argument("--teacher", help="a model, such as large, to label what the finds lack")
    parser.add_argument(
        "--doubts",
        type=float,
        nargs=2,
        default=[DOUBTFUL, SURE],
        help="a find between these scores is ignored, and one below them is background",
    )
    options = parser.parse_args()
    build(Clones(options.clones), options.out, options.groups, options.teacher, options.doubts)
