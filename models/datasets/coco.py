"""COCO JSON."""

import json
import math
import reprlib
from pathlib import Path
from typing import Any

from models.datasets.collector import Collector, Label
from models.datasets.finder import Finder
from models.errors import InputError


def read(file: Path, images: Path | None, into: Collector) -> None:
    # COCO itself and CVAT keep the file in `annotations`, and the photos beside that folder.
    home = file.parent
    finder = Finder(images or (home.parent if home.name.lower() == "annotations" else home))
    with into.reading(file):
        document = _parse(file)
        names = _by_id(_list(document, "categories"), "categories")
        names = {key: _text(category, "name") for key, category in names.items()}
        for name in names.values():
            into.declare(name)
        entries = _by_id(_list(document, "images"), "images")
        # Label Studio states a photo's size as it is stored, but has its boxes drawn upright.
        info = document.get("info")
        studio = isinstance(info, dict) and info.get("contributor") == "Label Studio"

        labels: dict[str, list[Label]] = {key: [] for key in entries}
        for i, annotation in enumerate(_list(document, "annotations"), 1):
            with into.reading(f"{file}, annotation {i}"):
                key = _declared(annotation, "image_id", entries)
                label = _label(annotation, names)
                if studio and annotation.get("segmentation"):
                    label = _in_shares(label, _size(entries[key]))
                labels[key].append(label)
        for key, entry in entries.items():
            with into.reading(f"{file}, image {key}"):
                path = finder.photo(_text(entry, "file_name"), images or home)
                into.add(path, labels[key], _size(entry), stated_unrotated=studio)


def _parse(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"this is not COCO's JSON, or it is cut short ({error})") from error


def _label(annotation: Any, names: dict[str, str]) -> Label:
    box = _field(annotation, "bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"bbox must be [x, y, width, height], got {reprlib.repr(box)}")
    x, y, width, height = (_number(each, "each value of a bbox") for each in box)
    crowd = bool(_number(annotation.get("iscrowd") or 0, "iscrowd"))
    name = names[_declared(annotation, "category_id", names)]
    return Label(name, (x, y, x + width, y + height), crowd)


def _in_shares(label: Label, size_wh: tuple[float, float]) -> Label:
    """Label Studio scales a polygon by the size that it states, even where that is sideways."""
    if not all(size_wh):
        return label
    shares = [corner / side for corner, side in zip(label.corners, size_wh * 2, strict=True)]
    return label._replace(corners=shares, relative=True)


def _size(entry: Any) -> tuple[float, float]:
    width, height = (_number(entry.get(side) or 0, side) for side in ("width", "height"))
    return width, height


def _by_id(records: list[Any], kind: str) -> dict[str, Any]:
    table = {_id(record, "id"): record for record in records}
    if len(table) < len(records):
        raise InputError(f"two {kind} have the same id")
    return table


def _declared(annotation: Any, key: str, table: dict[str, Any]) -> str:
    if (value := _id(annotation, key)) not in table:
        raise InputError(f"{key} {value} is not declared")
    return value


def _id(record: Any, key: str) -> str:
    """Return 7, 7.0 and "7" alike, as a trip through a data frame can change one to another."""
    value = _field(record, key)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _field(record: Any, key: str) -> Any:
    if not isinstance(record, dict) or record.get(key) is None:
        raise InputError(f"expected an object with {key!r}, got {reprlib.repr(record)}")
    return record[key]


def _list(record: Any, key: str) -> list[Any]:
    if not isinstance(value := _field(record, key), list):
        raise InputError(f"{key} must be a list, got {reprlib.repr(value)}")
    return value


def _text(record: Any, key: str) -> str:
    if isinstance(value := _field(record, key), list | dict):
        raise InputError(f"{key} must be text, got {reprlib.repr(value)}")
    return str(value)


def _number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{what} must be a finite number, got {reprlib.repr(value)}")
