"""Limits on a file's structure. Without them, a small picture could take minutes to read."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress

from models.errors import LimitError

MAX_READS = 500_000
MAX_PNG_TEXTS = 32
MAX_TAGS = 4096
MAX_TAG_NUMBERS = 300_000

_PNG_START, _INFLATED_CHUNKS = b"\x89PNG", (b"iCCP", b"zTXt", b"iTXt")
_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
# Bytes in a value, by TIFF's number for its type.
_WIDTHS = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4], 1)) | {16: 8}
_STRINGS = (1, 2, 7)
# The tags that lead to the EXIF, GPS and interoperability directories, and their types' formats.
_POINTERS, _POINTER_FORMATS = (34665, 34853, 40965), {3: "H", 16: "Q"}


class MeteredFile(io.BytesIO):
    """Pillow walks chunks, blocks and runs in Python, so its reads are a measure of its time."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise LimitError(f"The picture is in more than the limit of {MAX_READS:,} pieces.")
        return super().read(size)


def check_structure(data: bytes) -> None:
    """Hold a PNG, a TIFF or an EXIF block to its limits. Anything else passes."""
    if data.startswith(_PNG_START) and sum(map(data.count, _INFLATED_CHUNKS)) > MAX_PNG_TEXTS:
        raise LimitError(f"The PNG has more than the limit of {MAX_PNG_TEXTS} texts and profiles.")
    if data[:2] not in _BYTE_ORDERS:
        return
    size = numbers = 0
    for seen, (kind, count) in enumerate(_tags(data), 1):
        if (length := count * _WIDTHS.get(kind, 0)) in range(9, len(data)):  # Others are skipped.
            size += length
            numbers += 0 if kind in _STRINGS else count
        if seen > MAX_TAGS or numbers > MAX_TAG_NUMBERS or size > max(2 * len(data), 2**20):
            raise LimitError(
                f"The picture's tags are over a limit: {MAX_TAGS} tags, {MAX_TAG_NUMBERS:,} "
                "numbers, and values of twice the size of what holds them."
            )


def _tags(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the type and count of each tag in the first directory, and in those it points to."""
    order, big = _BYTE_ORDERS[data[:2]], 43 in data[2:4]
    header, length, entry = (
        struct.Struct(order + layout)
        for layout in (("8xQ", "Q", "HHQ8s") if big else ("4xL", "H", "HHL4s"))
    )
    directories = list(header.unpack_from(data.ljust(16)[:16]))
    for start in directories:  # It grows on the way. The limit on tags ends a cycle.
        with suppress(struct.error, OverflowError):  # Damage is for the decoder to judge.
            for i in range(length.unpack_from(data, start)[0]):
                tag, kind, count, value = entry.unpack_from(
                    data, start + length.size + i * entry.size
                )
                yield kind, count
                if tag in _POINTERS:
                    directories += struct.unpack_from(
                        order + _POINTER_FORMATS.get(kind, "L"), value
                    )
