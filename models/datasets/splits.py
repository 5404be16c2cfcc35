"""Which part of a data set serves which purpose."""

from collections.abc import Iterable
from pathlib import Path

from models.errors import DatasetError

# The names that serve each split, best first. Training reads "tune", so it never sees test photos.
NAMES = {
    "train": ("train", "trainval", "training"),
    "tune": ("val", "valid", "validation"),
    "val": ("val", "valid", "validation", "test"),
}
PURPOSE_OF = {"test": "test"} | {name: s for s in ("train", "tune") for name in NAMES[s]}


class MissingPartError(DatasetError):
    """The data set has parts, but none for this purpose."""


def part_name(name: str) -> str:
    """Return what a folder, list or key is called, less its letter case and any year."""
    return name.lower().removesuffix(".txt").rstrip("0123456789_-")


def purposes(names: Iterable[str]) -> set[str]:
    return {PURPOSE_OF[name] for name in map(part_name, names) if name in PURPOSE_OF}


def choose_part(parts: Iterable[Path], split: str) -> list[Path]:
    """Pick among folders or lists by name. None is picked if none is named as a part."""
    named: dict[str, list[Path]] = {}
    for path in sorted(parts):
        named.setdefault(part_name(path.name), []).append(path)
    if chosen := next(filter(None, map(named.get, NAMES[split])), None):
        return chosen
    if other := next((named[name][0] for name in PURPOSE_OF if name in named), None):
        raise MissingPartError(f"there is {str(other)!r}, but no {NAMES[split][0]} part beside it")
    return []


def split_folders(folder: Path, split: str) -> list[Path]:
    """Return the subfolders for this purpose, or the folder itself if it is not split."""
    return choose_part(filter(Path.is_dir, folder.iterdir()), split) or [folder]
