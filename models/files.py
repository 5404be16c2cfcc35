"""Finding files, and writing them so that a reader never sees a part."""

import os
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path


class OutputError(OSError):
    """An output cannot be written. No input is to blame, and the next one would fare no better."""


@contextmanager
def writing(output: Path | str) -> Iterator[None]:
    """Name `output` as the cause of an `OSError` in the block."""
    try:
        yield
    except (OutputError, BrokenPipeError):
        raise
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(f"cannot write {printable(output)}: {cause}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` if the block succeeds."""
    with writing(path):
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


def check_writable(path: Path) -> None:
    """Find out before the work, and leaving no trace, that its disk is full or read-only."""
    with writing(path):
        if path.is_char_device():
            with path.open("wb", buffering=0) as device:
                device.write(b"")
        elif path.is_file() or not path.exists():
            folder = next(each for each in path.resolve().parents if each.exists())
            with tempfile.TemporaryFile(buffering=0, dir=folder) as probe:
                probe.write(bytes(4096))


def printable(name: object) -> str:
    """Spell out control characters, with which a file's name could forge or erase lines."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(name))


def files_under(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """List a tree's files, or those with these suffixes in any letter case, less hidden ones."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = Path(parent).resolve() not in seen  # Links can form a loop.
        seen.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        files += [Path(parent, name) for name in names if is_new and not name.startswith(".")]
    return sorted(path for path in files if suffixes is None or path.suffix.lower() in suffixes)
