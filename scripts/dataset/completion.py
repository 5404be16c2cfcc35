"""Model-labelling what people left without a box, which training would learn as background."""

import gzip
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from models import Detector
from models.boxes import iou
from models.files import replacing
from scripts.dataset.annotations import CAR, PEDESTRIAN, VEHICLE, Annotation
from scripts.dataset.photos import Photo

FINDS = Path(__file__).with_name("model-labels.json.gz")
# A find that scores between these is ignored in training: neither object nor background.
DOUBTFUL, SURE = 0.45, 0.85
# The file keeps weaker finds too, so that other bounds can be tried without labelling again.
LEAST_KEPT = 0.2
# A find that overlaps a box of its class this much has a label already.
LABELLED_IOU = 0.3
# A vehicle whose mean side is under this share of the photo is all but always a car.
FAR_VEHICLE = 0.06
# The teacher gains little from a photo that is enlarged more than this.
ENLARGEMENT, GREATEST_SIZE = 1.4, 832
SAVE_EVERY = 50

Finds = dict[str, list[Annotation]]


def needs_teacher(photo: Photo) -> bool:
    return len(photo.annotations) >= photo.source.crowd


def load_finds(path: Path = FINDS, doubtful: float = DOUBTFUL, sure: float = SURE) -> Finds:
    return {
        name: [
            Annotation(label, tuple(box), score < sure, score)
            for label, score, *box in rows
            if score >= doubtful
        ]
        for name, rows in _read(path).items()
    }


def label(photos: Sequence[Photo], teacher: Detector, path: Path = FINDS) -> None:
    """Add to the file the finds in those photos that it lacks. It is saved as this goes."""

    def find(photo: Photo) -> list[list[str | float]]:
        image = photo.open()
        size = min(GREATEST_SIZE, round(ENLARGEMENT * max(image.size)))
        return [
            [each.label, round(each.score, 2), *np.divide(each.box, image.size * 2).round(4)]
            for each in teacher(image, min_score=LEAST_KEPT, size=size, labels=[PEDESTRIAN, CAR])
        ]

    stored = _read(path)
    lacking = [each for each in photos if each.name not in stored]
    with ThreadPoolExecutor(teacher.backend.streams) as executor:
        for start in trange(0, len(lacking), SAVE_EVERY, unit_scale=SAVE_EVERY, unit="photo"):
            part = lacking[start : start + SAVE_EVERY]
            stored |= zip((each.name for each in part), executor.map(find, part), strict=True)
            with replacing(path) as scratch:
                text = json.dumps(stored, sort_keys=True)
                scratch.write_bytes(gzip.compress(text.encode(), mtime=0))


def _read(path: Path) -> dict[str, Any]:
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else {}


def complete(photo: Photo, finds: Sequence[Annotation]) -> Photo:
    """Return the photo with its own boxes, followed by the finds that they omit.

    A near vehicle may be a bus or a lorry, so it counts as a car only where the teacher sees one.
    """
    drawn = [
        each._replace(label=CAR) if each.label == VEHICLE else each
        for each in photo.annotations
        if each.label != VEHICLE or _is_far(each) or _overlaps(each._replace(label=CAR), finds)
    ]
    return replace(photo, annotations=drawn + [f for f in finds if not _overlaps(f, drawn)])


def _is_far(vehicle: Annotation) -> bool:
    x1, y1, x2, y2 = vehicle.corners
    return (x2 - x1) * (y2 - y1) < FAR_VEHICLE**2


def _overlaps(box: Annotation, others: Sequence[Annotation]) -> bool:
    alike = np.reshape([each.corners for each in others if each.label == box.label], (-1, 4))
    return bool((iou(np.array([box.corners]), alike) >= LABELLED_IOU).any())
