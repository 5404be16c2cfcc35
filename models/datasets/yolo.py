"""YOLO: one text file for each photo, under `labels` or beside it, and a list of class names."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from models.datasets.photo import Collector, Label
from models.datasets.splits import split_folders
from models.errors import DatasetError, InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES

NAME_FILES = ("data*.y*ml", "classes.txt", "*/classes.txt", "*/*/classes.txt", "*.names", "*.y*ml")
LABEL_START = re.compile(rb"\W*\d+\s+[\d.]+\s")


def find_names(folder: Path) -> Path | None:
    found = (path for pattern in NAME_FILES for path in sorted(folder.glob(pattern)))
    return next((path for path in found if not path.name.startswith(".")), None)


def read(folder: Path, names_file: Path, split: str, into: Collector) -> None:
    names, description = _describe(names_file)
    if "train" in description or "val" in description:
        parts = _stated_parts(names_file, description, split)
    else:
        parts = split_folders(folder / "images" if (folder / "images").is_dir() else folder, split)
    for part in parts:
        with into.reading(part):
            _read_part(part, names, into)


def _read_part(part: Path, names: dict[int, str], into: Collector) -> None:
    """Read a folder of photos, or a text file that lists them."""
    if part.is_dir():
        photos = files_under(part, SUFFIXES)
    else:
        lines = filter(None, map(str.strip, part.read_text("utf-8-sig").splitlines()))
        photos = [part.parent / line.replace("\\", "/") for line in lines]
    files = list(map(_label_file, photos))
    for photo, file in zip(photos, files, strict=True):
        with into.reading(file):
            # By the format's custom, a photo with no label file is background.
            into.add(photo, _labels(file, names) if file.exists() else [], relative=True)
    homes = {file.parent for file in files} if part.is_dir() else set()
    for orphan in sorted({file for home in homes for file in home.glob("[!.]*.txt")} - set(files)):
        if LABEL_START.match(orphan.read_bytes()):
            into.problems.append(f"{orphan}: there is no photo of that name")


def _stated_parts(file: Path, description: dict[str, Any], split: str) -> list[Path]:
    """Follow the paths in a YAML file. They are often from another machine, or start with ../."""
    if not (stated := description.get(split)):
        raise DatasetError(f"{file} names no {split} part")
    parts = []
    for each in stated if isinstance(stated, list) else [stated]:
        steps = PureWindowsPath(str(each)).parts
        places = [file.parent / str(description.get("path") or "") / str(each)]
        places += [file.parent.joinpath(*steps[i:]) for i in range(len(steps))]
        parts.append(next(filter(Path.exists, places), places[0]))
    return parts


def _label_file(photo: Path) -> Path:
    beside = photo.with_suffix(".txt")
    images = next((each for each in photo.parents if each.name == "images"), None)
    if beside.exists() or images is None:
        return beside
    return images.with_name("labels") / beside.relative_to(images)


def _describe(file: Path) -> tuple[dict[int, str], dict[str, Any]]:
    """Return the class names, and whatever else the file says."""
    try:
        if file.suffix in (".yaml", ".yml"):
            description = yaml.safe_load(file.read_bytes())
        else:
            description = {"names": file.read_text("utf-8-sig").strip().splitlines()}
        names = description["names"]
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name) for number, name in numbered}, description
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise DatasetError(f"{file}: cannot read the class names ({error})") from error


def _labels(file: Path, names: dict[int, str]) -> Iterator[Label]:
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, x, y, width, height = map(float, line.split())
        except ValueError:
            raise InputError(f"line {number} is not 'class x y width height': {line!r}") from None
        if index not in names:
            raise InputError(f"line {number}: class {index:g} has no name")
        if max(x, y, width, height) > 1.01:
            raise InputError(f"line {number}: values must be shares of the photo, from 0 to 1")
        yield Label(
            names[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        )
