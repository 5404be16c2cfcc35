"""A bounded folder of what is slow to make. An entry that is damaged is simply made again."""

import hashlib
import logging
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from models.files import replacing

log = logging.getLogger(__name__)

# Beyond this, the entries that were used longest ago go.
MOST_BYTES = 2**30


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """Return what `make` gives, from the cache if an earlier call with this key left it there."""
    entry = _folder() / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    with suppress(OSError), entry.open("rb") as file:
        checksum, data = file.read(4), file.read()
        if data and checksum == _checksum(data):
            with suppress(OSError):
                entry.touch()
            return data
    data = make()
    try:
        with replacing(entry) as scratch:
            scratch.write_bytes(_checksum(data) + data)
        _prune(entry.parent)
    except OSError as error:
        log.debug("Nothing is cached: %s", error)
    return data


def _folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"), "streetpool")  # noqa: PTH111


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _prune(folder: Path) -> None:
    held = 0
    entries = [(each.stat(), each) for each in folder.iterdir() if each.is_file()]
    for status, entry in sorted(entries, key=lambda each: -each[0].st_mtime):
        held += status.st_size
        if held > MOST_BYTES:
            entry.unlink(missing_ok=True)
