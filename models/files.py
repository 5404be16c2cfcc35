"""Finding files, and writing them so that a reader never sees a part."""

import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # A pipe or a device is written to, not replaced.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def files_under(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """List a tree's files, or those with these suffixes in any letter case, less hidden ones."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = Path(parent).resolve() not in seen  # Links can form a loop.
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        files += [Path(parent, name) for name in names if is_new and not name.startswith(".")]
    return sorted(path for path in files if suffixes is None or path.suffix.lower() in suffixes)
