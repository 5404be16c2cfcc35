"""JPEGs that a camera has cut short."""

import re

from PIL.ImageFile import ImageFile

START, END = b"\xff\xd8\xff", b"\xff\xd9"
# The markers that stand between a progressive JPEG's scans: Huffman tables, and a scan's header.
_SEGMENT = re.compile(rb"\xff[\xc4\xda]")
_LONGEST_SEGMENT = 600


def has_pixels(data: bytes, opened: ImageFile) -> bool:
    """Tell whether anything follows the header. If not, libjpeg would make up a grey picture."""
    assert opened.fp is not None
    header = opened.fp.tell()
    return data[header : header + 2] not in (b"", END)


def with_end_marker(data: bytes) -> bytes:
    """Given an end marker, libjpeg keeps what came before, unless that is half a segment."""
    for marker in _SEGMENT.finditer(data, max(0, len(data) - _LONGEST_SEGMENT)):
        length = data[marker.end() : marker.end() + 2]
        if len(length) < 2 or marker.end() + int.from_bytes(length) > len(data):
            return data[: marker.start()] + END
    return data + END
