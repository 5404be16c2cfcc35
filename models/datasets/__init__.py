"""Labelled photos from COCO, Pascal VOC or YOLO files, checked before any work starts."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from models.datasets import coco, voc, yolo
from models.datasets.collector import Collector
from models.datasets.photo import Dataset, Photo
from models.datasets.splits import MissingPartError
from models.datasets.yolo.description import YAML_SUFFIXES, find_description
from models.errors import DatasetError
from models.files import files_under, printable

__all__ = ["Dataset", "MissingPartError", "Photo", "read_dataset"]

log = logging.getLogger(__name__)

PROBLEMS_SHOWN = 20


def read_dataset(
    path: Path,
    images: Path | None = None,
    split: str = "train",
    classes: Iterable[str] | None = None,
    mapping: Mapping[str, str] | None = None,
) -> Dataset:
    """Read a data set.

    Args:
        path: a COCO file, a VOC folder, or a YOLO folder or its YAML file.
        images: the folder of the photos, where they do not lie with the labels.
        split: the part to read if there are parts: "train", "val", or "tune", which is "val"
            without its fallback to the test part.
        classes: the classes to keep, in this order; by default all that the data names.
        mapping: names in the data, and the class that each is to count as.

    Raises:
        DatasetError: it names every photo or label that cannot be used.
    """
    found = Collector(classes, mapping or {})
    dataset = _read(path, images, split, found)
    if found.problems:
        shown = [f"{len(found.problems)} problem(s) in {path}:", *found.problems[:PROBLEMS_SHOWN]]
        if path.suffix.lower() == ".json" and not found.photos and "not exist" in shown[-1]:
            shown.append("If the photos are in another folder, give it with --images.")
        raise DatasetError("\n  ".join(map(printable, shown)))
    _warn(found)
    if not any(dataset.counts().values()):
        kind = f"{' or '.join(found.wanted)} box" if found.wanted else "box"
        raise DatasetError(printable(f"{path} has no {kind} in its {len(found.photos)} photos"))
    log.info("Read %d photos, from %s on", len(found.photos), printable(found.photos[0].path))
    return dataset


def _read(path: Path, images: Path | None, split: str, into: Collector) -> Dataset:
    for each in filter(None, (path, images)):
        if not each.exists():
            raise DatasetError(printable(f"{each} does not exist"))
    if path.suffix.lower() in YAML_SUFFIXES:
        yolo.read(path.parent, path, images, split, into)
    elif path.is_file():
        coco.read(path, images, into)
    elif files_under(path, {".xml"}):
        voc.read(path, images, split, into)
        dataset = into.dataset()  # VOC declares no classes, and so no order.
        return dataset.with_classes(into.wanted or sorted(dataset.classes))
    elif description := find_description(path):
        yolo.read(path, description, images, split, into)
    else:
        raise DatasetError(
            f"{printable(path)} has no VOC .xml files, and no YOLO data.yaml or classes.txt. "
            "For COCO, give the path of the JSON file."
        )
    return into.dataset()


def _warn(found: Collector) -> None:
    if found.other_classes:
        counts = ", ".join(f"{name} ({n})" for name, n in found.other_classes.most_common())
        log.warning("Left out the boxes of other classes: %s", counts)
    if unused := [name for name in found.mapping if name not in found.named]:
        log.warning("--map renames what the data does not name: %s", ", ".join(unused))
    for what, paths in found.remarks.items():
        log.warning("%d %s; the first is %s", len(paths), what, printable(paths[0]))
