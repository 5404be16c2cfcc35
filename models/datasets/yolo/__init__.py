"""YOLO: one text file for each photo, under `labels` or beside it, and a list of class names."""

import glob
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from models.datasets.collector import Collector
from models.datasets.finder import Finder
from models.datasets.splits import NAMES, MissingPartError, choose_part, purposes, split_folders
from models.datasets.yolo.description import Description, describe
from models.datasets.yolo.labels import holds_labels, read_labels
from models.errors import InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES

# A photo and its label file. By the format's custom, a photo without one is background.
Pair = tuple[Path, Path | None]


def read(folder: Path, file: Path, images: Path | None, split: str, into: Collector) -> None:
    """Read the set in `folder`, whose classes `file` names."""
    with into.reading(file):
        description = describe(file)
        for name in description.names.values():
            into.declare(name)
        for photo, labels in dict(_pairs(folder, description, images, split, into)).items():
            if labels is None:
                into.remark("photo(s) have no label file, and count as background", photo)
            with into.reading(labels or photo):
                into.add(photo, list(read_labels(labels, description)) if labels else [])


def _pairs(
    folder: Path, description: Description, images: Path | None, split: str, into: Collector
) -> Iterator[Pair]:
    finder = Finder(images or folder)
    photos, home = finder.existing(folder / "images"), description.file.parent
    home = home.parent if home != folder and purposes([home.name]) else home
    if description.parts:
        parts = _stated_parts(description, split, finder)
    elif lists := _lists(folder, split):
        parts = lists
    elif images or not (photos or files_under(home, SUFFIXES)):
        labels = finder.existing(folder / "labels") or home
        yield from _mirrored(labels, images, split, into)
        return
    else:
        parts = split_folders(photos or folder, split)
    for part in parts:
        with into.reading(part):
            yield from (_in_folder if part.is_dir() else _in_list)(part, finder, into)


def _stated_parts(description: Description, split: str, finder: Finder) -> list[Path]:
    """Follow the paths in a YAML file. They are often from another machine, or start with ../."""
    if not (stated := next(filter(None, map(description.parts.get, NAMES[split])), None)):
        raise MissingPartError(f"{str(description.file)!r} names no {NAMES[split][0]} part")
    home, parts = description.file.parent, []
    for each in stated:
        steps = PureWindowsPath(each).parts
        places = [home / description.root / each]
        places += [home.joinpath(*steps[i:]) for i in range(len(steps))]
        parts.append(next(filter(None, map(finder.existing, places)), places[0]))
    return parts


def _lists(folder: Path, split: str) -> list[Path]:
    """Pick among Darknet's lists of photos. CVAT calls a lone one train.txt, whatever it is for."""
    named = [each for each in folder.iterdir() if each.suffix.lower() == ".txt"]
    lists = [each for each in named if purposes([each.name]) and not holds_labels(each)]
    return choose_part(lists, split) if len(lists) > 1 else []


def _in_list(listing: Path, finder: Finder, into: Collector) -> Iterator[Pair]:
    for line in filter(None, map(str.strip, listing.read_text("utf-8-sig").splitlines())):
        with into.reading(listing):
            photo = finder.photo(line, listing.parent)
            yield photo, _label_file(photo, finder)


def _in_folder(folder: Path, finder: Finder, into: Collector) -> Iterator[Pair]:
    files = {photo: _label_file(photo, finder) for photo in files_under(folder, SUFFIXES)}
    homes = {finder.existing(home) for photo in files for home in _label_folders(photo)}
    texts = {each for home in filter(None, homes) for each in home.glob("[!.]*.[tT][xX][tT]")}
    for orphan in filter(holds_labels, sorted(texts - set(files.values()))):
        into.problems.append(f"{orphan}: there is no photo of that name")
    yield from files.items()


def _label_folders(photo: Path) -> list[Path]:
    for images in photo.parents:
        if images.name.lower() == "images":
            return [photo.parent, images.with_name("labels") / photo.parent.relative_to(images)]
    return [photo.parent]


def _label_file(photo: Path, finder: Finder) -> Path | None:
    """`detect` writes a.jpg.txt where a.jpg and a.png would both have a.txt."""
    names = f"{photo.name}.txt", f"{photo.stem}.txt"
    places = (home / name for home in _label_folders(photo) for name in names)
    return next(filter(None, map(finder.existing, places)), None)


def _mirrored(labels: Path, images: Path | None, split: str, into: Collector) -> Iterator[Pair]:
    """Pair each label file with a photo at the same place in another folder, as `detect` wrote."""
    files = [file for part in split_folders(labels, split) for file in files_under(part, {".txt"})]
    files = [file for file in files if holds_labels(file) or not file.read_bytes().strip()]
    names = [file.relative_to(labels).with_suffix("") for file in files]
    if not names:
        return
    images = images or _photos_beside(labels, names[0])
    photos: dict[Path, list[Path]] = {}
    for photo in files_under(images, SUFFIXES):
        for name in (photo, photo.with_suffix("")):
            photos.setdefault(name.relative_to(images), []).append(photo)
    for file, name in zip(files, names, strict=True):
        if name not in photos:
            into.problems.append(f"{file}: there is no photo of that name in {images}")
        yield from ((photo, file) for photo in photos.get(name, []))


def _photos_beside(labels: Path, name: Path) -> Path:
    """Return the one folder next to or above `labels` that has a photo called `name`."""
    parent, pattern = labels.resolve().parent, glob.escape(name.as_posix())
    folders = [
        folder
        for folder in [parent, *sorted(filter(Path.is_dir, parent.iterdir()))]
        for photo in [*folder.glob(pattern), *folder.glob(f"{pattern}.*")]
        if photo.suffix.lower() in SUFFIXES
    ]
    if len(folders := list(dict.fromkeys(folders))) != 1:
        where = " and ".join(map(str, folders[:2])) or "no folder beside it"
        raise InputError(f"a photo named {name} is in {where}; give its folder with --images")
    return folders[0]
