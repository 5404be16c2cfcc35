"""Which files a command reads and writes, settled before any work starts."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath

from app.cameras.sources import Source as Camera
from app.cameras.sources import is_url
from app.media import video
from models.errors import InputError
from models.files import check_writable, files_under, printable
from models.pictures import decoding

log = logging.getLogger(__name__)

MEDIA = decoding.SUFFIXES | video.SUFFIXES
# A camera's outputs are named as this file's would be.
CAMERA = Path("camera.mp4")


@dataclass(frozen=True)
class Source:
    """An input, its `name` under the folder that all inputs share, and where its outputs go."""

    path: Path
    name: PurePath
    copy: Path | None
    labels: Path | None
    camera: Camera | None = None

    def __str__(self) -> str:
        """What to call it in results and messages. It holds no password."""
        return self.camera.name if self.camera else str(self.path)

    @property
    def is_video(self) -> bool:
        return _is_video(self.path)


def plan(
    arguments: Sequence[str],
    *,
    takes_camera: bool = False,
    copies: Path | None = None,
    labels: Path | None = None,
    report: Path | None = None,
    overwrite: bool = False,
) -> list[Source]:
    """List the sources, and refuse outputs that would lose a file or cannot be written.

    Args:
        copies: the folder for a drawn or blurred copy of each source.
        labels: the folder for a text file for each source.
        report: the one file for all results.
    """
    if report and report.is_dir():
        raise _refusal(report, "is a folder; give --out a file's path")
    if report and report.suffix.lower() in MEDIA:
        raise _refusal(report, "is named like an input; results would take its place")
    if any(map(is_url, arguments)):
        if not takes_camera:
            raise InputError("this command reads files, and no URL")
        if arguments[1:]:
            raise InputError("a camera never ends, so its URL must be the only input")
        camera = Camera.of_url(arguments[0])
        sources = [Source(CAMERA, CAMERA, copies and copies / CAMERA, None, camera)]
    else:
        sources = _list_files(list(map(Path, arguments)), copies, labels)
    check_outputs(sources, [report], overwrite)
    return sources


def check_outputs(sources: list[Source], reports: Sequence[Path | None], overwrite: bool) -> None:
    own = [path for source in sources for path in (source.copy, source.labels) if path]
    outputs = [*own, *filter(None, reports)]
    _check_distinct(outputs, [source.path for source in sources if not source.camera])
    if not overwrite:
        # An empty label file says that its photo has no object, but an empty report says nothing.
        _check_new([*own, *filter(_has_content, filter(None, reports))])
    for path in {path.parent: path for path in outputs}.values():
        check_writable(path)


def _list_files(inputs: list[Path], copies: Path | None, labels: Path | None) -> list[Source]:
    if copies:
        _check_apart(copies, inputs)
    found = {_absolute(path): path for each in inputs for path in _expand(each)}
    if not found:
        raise InputError(f"no pictures or videos in {', '.join(map(printable, inputs))}")
    names = names_below(list(found), [_absolute(p if p.is_dir() else p.parent) for p in inputs])

    copy_paths = _renamed(copies, names, [".mp4" if _is_video(n) else ".jpg" for n in names])
    label_paths = _renamed(labels, names, [".txt"] * len(names))
    return list(map(Source, found.values(), names, copy_paths, label_paths))


def names_below(files: Sequence[PurePath], folders: Sequence[PurePath]) -> list[PurePath]:
    """Strip what all `folders` share. Where that is not even a Windows drive, it is a folder."""

    def parts(path: PurePath) -> list[str]:
        return [re.sub(r"\W+", " ", path.drive).strip().upper(), *path.parts[1:]]

    levels = zip(*map(parts, folders), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return [PurePath(*parts(file)[shared:]) for file in files]


def _is_video(path: PurePath) -> bool:
    return path.suffix.lower() in video.SUFFIXES


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _expand(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = files_under(path)
    if others := Counter(each.suffix for each in files if each.suffix.lower() not in MEDIA):
        kinds = ", ".join(f"{count} *{suffix}" for suffix, count in others.most_common(5))
        log.info(printable(f"{path}: passing over what is no picture or video by name ({kinds})"))
    return [each for each in files if each.suffix.lower() in MEDIA]


def _renamed(folder: Path | None, names: list[PurePath], suffixes: list[str]) -> list[Path | None]:
    """Change each name's suffix; where two would then meet, as a.jpg and a.png do, add it."""
    if folder is None:
        return [None] * len(names)
    short = [name.with_suffix(suffix) for name, suffix in zip(names, suffixes, strict=True)]
    uses = Counter(str(name).casefold() for name in short)
    return [
        folder / (new if uses[str(new).casefold()] == 1 else f"{old}{new.suffix}")
        for old, new in zip(names, short, strict=True)
    ]


def _check_apart(copies: Path, inputs: Sequence[Path]) -> None:
    """Among originals, the copy of a.heic would replace a.jpg, or be the next run's input."""
    for path in inputs:
        inside = copies.resolve().is_relative_to(path.resolve())
        if inside or (copies.resolve() == path.parent.resolve() and not path.is_dir()):
            raise _refusal(copies, "is an input folder or lies in one; write somewhere else")


def _check_distinct(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    # By identity and not by name, which links and letter case can disguise.
    taken = {_identity(path) for path in inputs if path.exists()}
    for path, count in Counter(path.resolve() for path in outputs).items():
        if path.exists() and _identity(path) in taken:
            raise _refusal(path, "is an input and would be overwritten; write somewhere else")
        if count > 1:
            raise _refusal(path, "would be written twice; rename an input")


def _check_new(outputs: Sequence[Path]) -> None:
    if existing := [path for path in outputs if path.is_file()]:
        rest = f"and {len(existing) - 1} more outputs exist" if existing[1:] else "exists"
        raise _refusal(existing[0], f"{rest}; give --overwrite, or write somewhere else")


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"{printable(path)} {reason}")
