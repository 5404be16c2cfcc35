"""Finding the files that labels name, which were often written on another machine."""

import errno
import functools
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from models.datasets.splits import purposes
from models.errors import InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES


class Finder:
    """Finds the files of one data set, whose photos lie somewhere under `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._claims: dict[Path, str] = {}

    def existing(self, path: Path) -> Path | None:
        """Return a path as the disk spells it. Windows and macOS take any letter case."""
        if path.exists():
            return path
        folder = self.existing(path.parent) if path.parent != path else None
        if folder is None or not folder.is_dir():
            return None
        if folder not in self._listings:
            self._listings[folder] = _by_name(sorted(folder.iterdir()))
        matches = self._listings[folder].get(_folded(path.name), [])
        return matches[0] if len(matches) == 1 else None

    def photo(self, stated: str, beside: Path) -> Path:
        """Return the photo at a stated path, or else the one that shares most of its tail."""
        direct = beside / stated.replace("\\", "/")
        path = self.existing(direct) or self._by_tail(PureWindowsPath(stated).parts)
        if path is None:
            raise FileNotFoundError(errno.ENOENT, "no such photo", str(direct))
        # Were cam1/a.jpg missing, its boxes would otherwise land on cam2/a.jpg.
        key = os.path.normpath(direct)
        if (first := self._claims.setdefault(path.absolute(), key)) != key:
            raise InputError(f"{first} and {key} would both be {path}; one of them is missing")
        return path

    def _by_tail(self, steps: Sequence[str]) -> Path | None:
        shared: dict[int, list[Path]] = {}
        for path in self._photos.get(_folded(steps[-1]), []) if steps else []:
            own = path.relative_to(self.root).parts
            stated_for, kept_for = purposes(steps[:-1]), purposes(own[:-1])
            if stated_for & kept_for or not (stated_for and kept_for):
                shared.setdefault(_shared_tail(steps, own), []).append(path)
        best = shared[max(shared)] if shared else [None]
        if len(best) > 1:
            raise InputError(f"{'/'.join(steps)} could be {best[0]} or {best[1]}; give --images")
        return best[0]

    @functools.cached_property
    def _photos(self) -> dict[str, list[Path]]:
        return _by_name(files_under(self.root, SUFFIXES))


def _by_name(paths: Sequence[Path]) -> dict[str, list[Path]]:
    named: dict[str, list[Path]] = {}
    for path in paths:
        named.setdefault(_folded(path.name), []).append(path)
    return named


def _shared_tail(a: Sequence[str], b: Sequence[str]) -> int:
    same = [_folded(x) == _folded(y) for x, y in zip(reversed(a), reversed(b), strict=False)]
    return [*same, False].index(False)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
