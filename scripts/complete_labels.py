"""`python -m scripts.complete_labels DATA... --where GLOB --out JSON`: add what the labels omit.

Pascal VOC leaves many small people and cars without a box, so training would learn them as
background. This joins data sets into one COCO file, with those boxes model-labelled by `--model`.
Photos with no box at all are left as they are, to save time.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import box_iou
from tqdm import tqdm

from models import Detection, Detector
from models.config import CLASSES
from models.datasets import Photo, read_dataset
from models.detections import SearchOptions

# A find that scores between these is ignored in training: neither object nor background.
DOUBTFUL, SURE = 0.2, 0.6
# A find that overlaps a box of its class this much has a label already.
LABELLED_IOU = 0.2


def complete(photo: Photo, found: Sequence[Detection]) -> Photo:
    """Return the photo with its own boxes as they were, followed by the finds that they omit."""
    boxes = np.reshape([each.box for each in found], (-1, 4))
    labels = np.array([CLASSES.index(each.label) for each in found], np.int64)
    scores = np.array([each.score for each in found])
    near = box_iou(torch.tensor(boxes), torch.tensor(photo.boxes)).numpy() >= LABELLED_IOU
    new = ~(near & (labels[:, None] == photo.labels)).any(1)
    return replace(
        photo,
        boxes=np.concatenate([photo.boxes, boxes[new]]),
        labels=np.concatenate([photo.labels, labels[new]]),
        ignored=np.concatenate([photo.ignored, scores[new] < SURE]),
    )


def as_coco(photos: Sequence[Photo]) -> dict[str, Any]:
    annotations = [
        {
            "image_id": i,
            "category_id": int(label),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
            "area": (box[2:] - box[:2]).prod(),
            "iscrowd": int(ignored),
        }
        for i, photo in enumerate(photos)
        for box, label, ignored in zip(photo.boxes, photo.labels, photo.ignored, strict=True)
    ]
    return {
        "info": {"description": "Partly model-labelled by streetpool"},
        "images": [{"id": i, "file_name": str(p.path.resolve())} for i, p in enumerate(photos)],
        "annotations": [each | {"id": i} for i, each in enumerate(annotations, 1)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(CLASSES)],
    }


def main(data: Sequence[Path], where: str, out: Path, teacher: Detector) -> None:
    photos = [each for path in data for each in read_dataset(path, classes=CLASSES).photos]
    query = SearchOptions(DOUBTFUL)
    chosen = [i for i, photo in enumerate(photos) if photo.path.match(where) and len(photo.boxes)]
    if not chosen:
        raise SystemExit(f"no photo with a box has a name like {where!r}")
    for i in tqdm(chosen, unit="photo", disable=None):
        photos[i] = complete(photos[i], teacher.search(photos[i].read(query.long_side), query))
    out.write_text(json.dumps(as_coco(photos)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--where", required=True, help="the names of the photos to complete")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="large")
    arguments = parser.parse_args()
    main(arguments.data, arguments.where, arguments.out, Detector.load(arguments.model))
