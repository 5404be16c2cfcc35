"""Which files `streetpool detect` reads and writes, settled before any work starts."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.errors import InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES
from models.spec import STREET_CLASSES

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"),
    *(".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
}
MEDIA = SUFFIXES | VIDEO_SUFFIXES
CLASSES_FILE = "classes.txt"


@dataclass(frozen=True)
class Source:
    """An input, its `name` under the folder that all inputs share, and where its outputs go."""

    path: Path
    name: Path
    drawing: Path | None
    labels: Path | None

    @property
    def is_video(self) -> bool:
        return _is_video(self.path)


@dataclass(frozen=True)
class Plan:
    sources: list[Source]
    format: str
    out: Path | None

    @classmethod
    def of(cls, inputs: Sequence[Path], format: str, out: Path | None, draw: Path | None) -> "Plan":
        if format == "yolo" and out is None:
            raise InputError("--format yolo writes a file for each picture: give --out FOLDER")
        if format != "yolo" and out and out.is_dir():
            raise InputError(f"--out names a folder, {out}; for {format}, give a file's path")
        if format != "yolo" and out and out.suffix.lower() in MEDIA:
            raise InputError(f"--out {out} is named like an input; labels would take its place")
        if draw:
            _check_apart(draw, inputs)
        found = {_absolute(path): path for each in inputs for path in _expand(each)}
        if not found:
            raise InputError(f"no pictures or videos in {', '.join(map(str, inputs))}")
        root = os.path.commonpath([_absolute(p if p.is_dir() else p.parent) for p in inputs])
        names = [path.relative_to(root) for path in found]

        drawings = _renamed(draw, names, [".mp4" if _is_video(n) else ".jpg" for n in names])
        labels = _renamed(out if format == "yolo" else None, names, [".txt"] * len(names))
        single = out / CLASSES_FILE if out and format == "yolo" else out
        _check_outputs([*drawings, *labels, single], list(found))
        if format == "yolo" and single and single.exists():
            _check_classes(single)
        return cls(list(map(Source, found.values(), names, drawings, labels)), format, out)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _expand(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = files_under(path)
    if others := Counter(each.suffix for each in files if each.suffix.lower() not in MEDIA):
        kinds = ", ".join(f"{count} *{suffix}" for suffix, count in others.most_common(5))
        log.info("%s: passing over what is no picture or video by its name (%s)", path, kinds)
    return [each for each in files if each.suffix.lower() in MEDIA]


def _check_apart(draw: Path, inputs: Sequence[Path]) -> None:
    """Among originals, the drawing of a.heic would replace a.jpg, or be the next run's input."""
    for path in inputs:
        inside = draw.resolve().is_relative_to(path.resolve())
        if inside or (draw.resolve() == path.parent.resolve() and not path.is_dir()):
            raise InputError(f"--draw {draw} is an input folder or lies in one; choose another")


def _renamed(folder: Path | None, names: list[Path], suffixes: list[str]) -> list[Path | None]:
    """Change each name's suffix; where two would then meet, as a.jpg and a.png do, add it."""
    if folder is None:
        return [None] * len(names)
    short = [name.with_suffix(suffix) for name, suffix in zip(names, suffixes, strict=True)]
    uses = Counter(str(name).casefold() for name in short)
    return [
        folder / (new if uses[str(new).casefold()] == 1 else f"{old}{new.suffix}")
        for old, new in zip(names, short, strict=True)
    ]


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    # By identity and not by name, which links and letter case can disguise.
    taken = {_identity(path) for path in inputs if path.exists()}
    written = Counter(path.resolve() for path in outputs if path)
    for path, count in written.items():
        if path.exists() and _identity(path) in taken:
            raise InputError(f"{path} is an input and would be overwritten; write somewhere else")
        if count > 1:
            raise InputError(f"two outputs would both be {path}; rename an input")


def _check_classes(file: Path) -> None:
    if file.read_bytes().split() != [name.encode() for name in STREET_CLASSES]:
        raise InputError(f"{file} lists other classes, so its folder holds other labels")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
