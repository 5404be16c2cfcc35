"""Labelled photos from COCO, Pascal VOC or YOLO files, checked before any work starts."""

import logging
from pathlib import Path

from models.datasets import coco, voc, yolo
from models.datasets.photo import Collector, Photo
from models.errors import DatasetError
from models.files import files_under

__all__ = ["Photo", "read_dataset"]

log = logging.getLogger(__name__)

PROBLEMS_SHOWN = 20


def read_dataset(path: Path, images: Path | None = None, split: str = "train") -> list[Photo]:
    """Read a data set. Of a folder that is split into parts, read the "train" or the "val" part."""
    found = Collector()
    if not path.exists():
        raise DatasetError(f"{path} does not exist")
    if path.suffix in (".yaml", ".yml"):
        yolo.read(path.parent, path, split, found)
    elif path.is_file():
        coco.read(path, images or path.parent, found)
    elif files_under(path, {".xml"}):
        voc.read(path, split, found)
    elif names := yolo.find_names(path):
        yolo.read(path, names, split, found)
    else:
        raise DatasetError(
            f"{path} has no VOC .xml files, and no YOLO data.yaml or classes.txt. "
            "For COCO, give the path of the JSON file."
        )

    if found.other_classes:
        counts = ", ".join(f"{name} ({n})" for name, n in found.other_classes.most_common())
        log.warning("Left out the boxes of other classes: %s", counts)
    if found.problems:
        shown = "".join(f"\n  {problem}" for problem in found.problems[:PROBLEMS_SHOWN])
        if path.suffix.lower() == ".json" and not found.photos and "does not exist" in shown:
            shown += "\nIf the photos are in another folder, give it with --images."
        raise DatasetError(f"{len(found.problems)} problem(s) in {path}:{shown}")
    if all(photo.ignored.all() for photo in found.photos):
        raise DatasetError(
            f"{path} has no person, pedestrian or car box in its {len(found.photos)} photos"
        )
    log.info("Read %d photos, from %s on", len(found.photos), found.photos[0].path)
    return found.photos
