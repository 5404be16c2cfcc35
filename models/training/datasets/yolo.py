"""YOLO: one text file for each photo, under `labels` or beside it, and a list of class names."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from models.errors import DatasetError, InputError
from models.files import files_under
from models.images import SUFFIXES
from models.training.datasets.photo import Collector, Label

NAME_FILES = ("*.yaml", "*.yml", "classes.txt", "labels/classes.txt", "*.names")
# The folders that serve each purpose, best first.
SPLITS = {"train": ("train",), "val": ("val", "valid", "test")}


def find_names(folder: Path) -> Path | None:
    return next((path for pattern in NAME_FILES for path in sorted(folder.glob(pattern))), None)


def read(folder: Path, names_file: Path, split: str, into: Collector) -> None:
    names = _names(names_file)
    root = _split_folder(folder, split)
    pairs = {photo: _label_file(folder, photo) for photo in files_under(root, SUFFIXES)}
    for photo, file in pairs.items():
        with into.reading(file):
            # By the format's custom, a photo with no label file is background.
            into.add(photo, _labels(file, names) if file.exists() else [], relative=True)

    known = {*pairs.values(), *folder.rglob("classes.txt")}
    homes = {file.parent for file in pairs.values()} - {folder}
    for orphan in sorted({file for home in homes for file in home.glob("[!.]*.txt")} - known):
        into.problems.append(f"{orphan}: there is no photo of that name")


def _split_folder(folder: Path, split: str) -> Path:
    homes = {
        purpose: [p for n in names for p in (folder / "images" / n, folder / n) if p.is_dir()]
        for purpose, names in SPLITS.items()
    }
    if not homes[split] and any(homes.values()):
        raise DatasetError(f"{folder} is split into parts, but has no {split} folder")
    return next(iter(homes[split]), folder)


def _label_file(folder: Path, photo: Path) -> Path:
    parts = ["labels" if part == "images" else part for part in photo.relative_to(folder).parts]
    beside = photo.with_suffix(".txt")
    return beside if beside.exists() else folder.joinpath(*parts).with_suffix(".txt")


def _names(file: Path) -> dict[int, str]:
    try:
        if file.suffix in (".yaml", ".yml"):
            names = yaml.safe_load(file.read_bytes())["names"]
        else:
            names = file.read_text("utf-8-sig").strip().splitlines()
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): str(name) for number, name in numbered}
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
