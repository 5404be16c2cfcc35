"""Which part of a data set serves which purpose."""

from collections.abc import Iterable
from pathlib import Path

from models.errors import DatasetError

# The names that serve each purpose, best first.
NAMES = {"train": ("train", "trainval", "training"), "val": ("val", "valid", "validation", "test")}


def choose_part(parts: Iterable[Path], split: str) -> list[Path]:
    """Pick among folders or lists by name, less any year. None is picked if none is so named."""
    named: dict[str, list[Path]] = {}
    for path in sorted(parts):
        named.setdefault(path.stem.lower().rstrip("0123456789_-"), []).append(path)
    if chosen := next(filter(None, map(named.get, NAMES[split])), None):
        return chosen
    if other := next((named[n][0] for names in NAMES.values() for n in names if n in named), None):
        raise DatasetError(f"there is {other}, but no {split} part beside it")
    return []


def split_folders(folder: Path, split: str) -> list[Path]:
    """Return the subfolders for this purpose, or the folder itself if it is not split."""
    return choose_part(filter(Path.is_dir, folder.iterdir()), split) or [folder]
