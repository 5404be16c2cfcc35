"""COCO JSON."""

import json
from pathlib import Path
from typing import Any

from models.datasets.photo import Collector, Label
from models.errors import InputError


def read(file: Path, images: Path, into: Collector) -> None:
    with into.reading(file):
        document = json.loads(file.read_bytes())
        if not isinstance(document, dict):
            raise InputError("expected an object with images, annotations and categories")
        names = {str(each["id"]): str(each["name"]) for each in document["categories"]}
        labels: dict[str, list[Label]] = {str(each["id"]): [] for each in document["images"]}
        if len(labels) < len(document["images"]):
            raise InputError("two images have the same id")

        for i, annotation in enumerate(document["annotations"]):
            with into.reading(f"{file}, annotation {i + 1}"):
                _look_up(labels, annotation, "image_id").append(_label(annotation, names))
        for image in document["images"]:
            with into.reading(f"{file}, image {image['id']}"):
                path = images / image["file_name"].replace("\\", "/")
                size = int(image.get("width") or 0), int(image.get("height") or 0)
                into.add(path, labels[str(image["id"])], size)


def _label(annotation: dict[str, Any], names: dict[str, str]) -> Label:
    box = annotation["bbox"]
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"bbox must be [x, y, width, height], got {box}")
    x, y, width, height = map(float, box)
    crowd = bool(int(annotation.get("iscrowd") or 0))
    return Label(_look_up(names, annotation, "category_id"), (x, y, x + width, y + height), crowd)


def _look_up(table: dict[str, Any], annotation: dict[str, Any], key: str) -> Any:
    if str(annotation[key]) not in table:
        raise InputError(f"{key} {annotation[key]} is not declared")
    return table[str(annotation[key])]
