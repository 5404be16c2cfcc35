"""A JPEG's markers (ITU T.81, annex B): holding them to limits, and telling if it is cut short."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from models.errors import DamagedImageError, LimitError

START, END = b"\xff\xd8\xff", b"\xff\xd9"
# Each scan is a pass over the whole picture. Encoders write about ten.
MAX_SCANS = 64
MAX_SEGMENTS = 4096
MAX_TABLE_BYTES = 2**18

_SOI, _EOI, _SOS = 0xD8, 0xD9, 0xDA
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_HUFFMAN, _PROGRESSIVE = (0xC0, 0xC1), (0xC2, 0xCA)
# Huffman, arithmetic and quantisation tables, and the restart interval.
_CODING = {0xC4, 0xCC, 0xDB, 0xDD, _SOS, *_FRAMES}
# What says how to read the colours, and which way is up.
_METADATA = re.compile(
    rb"(?s)[\xe0-\xee]..(JFIF|Adobe|ICC_PROFILE\0.|Exif|http://ns.adobe.com/xap)"
)
# Restart markers are part of a scan's data.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
# libjpeg reads up to 8 bytes ahead. These are all ones, which is no Huffman code.
_READ_AHEAD = b"\xff\x00" * 10


class Cleaned(NamedTuple):
    """A JPEG without its end marker, and whether its markers show that something is missing."""

    data: bytes
    cut_short: bool
    single_scan: bool
    ended: bool

    def strict(self) -> bytes:
        """At an end marker libjpeg fills in grey and says nothing. Without one, it runs dry.

        Only a single scan can do without: of several, nothing is shown until the marker.
        """
        return self.data + (_READ_AHEAD if self.single_scan else END)

    def lenient(self) -> bytes:
        return self.data + END


class _Segment(NamedTuple):
    code: int
    whole: bytes
    entropy_coded: bytes


def clean(data: bytes) -> Cleaned:
    """Keep only what decoding needs, since Pillow would parse all the rest, slowly."""
    kept, metadata, ended = [], dict[bytes, bytes](), False
    for segment in _segments(data):
        ended = segment.code == _EOI
        if segment.code in _CODING:
            kept.append(segment)
        elif name := _METADATA.match(segment.whole, 1):
            metadata.setdefault(name[1], segment.whole)
    frames = [each for each in kept if each.code in _FRAMES]
    scans = [each for each in kept if each.code == _SOS]
    if len(scans) > MAX_SCANS:
        raise LimitError(f"The JPEG has {len(scans)} scans; the limit is {MAX_SCANS}.")
    if sum(len(each.whole) for each in kept) > MAX_TABLE_BYTES:
        raise LimitError(f"The JPEG's tables are over the limit of {MAX_TABLE_BYTES // 1024} kB.")
    if not (frames and scans and scans[0].entropy_coded):
        raise DamagedImageError("The JPEG is damaged or cut short before its first pixel.")
    covered = _scans_cover(frames[0], scans)
    single = covered and len(scans) == 1 and frames[0].code in _SEQUENTIAL_HUFFMAN
    coding = (part for each in kept for part in (each.whole, each.entropy_coded))
    cleaned = b"".join([data[:2], *metadata.values(), *coding])
    return Cleaned(cleaned, not (single or (covered and ended)), single, ended)


def _segments(data: bytes) -> Iterator[_Segment]:
    """Yield the first picture's segments, up to its end marker or the last that is whole."""
    marker = _MARKER.search(data, 2)
    for _ in range(MAX_SEGMENTS):
        if not marker or (code := marker[0][1]) == _SOI:
            return
        if code == _EOI:
            yield _Segment(code, END, b"")
            return
        end = marker.end() + max(2, int.from_bytes(data[marker.end() : marker.end() + 2]))
        if end > len(data):
            return
        whole, marker = data[marker.start() : end], _MARKER.search(data, end)
        following = data[end : marker.start() if marker else None] if code == _SOS else b""
        yield _Segment(code, whole, following.rstrip(b"\xff"))  # Any marker may be padded so.
    raise LimitError(f"The JPEG has more than the limit of {MAX_SEGMENTS} markers.")


def _scans_cover(frame: _Segment, scans: list[_Segment]) -> bool:
    """Tell whether the scans hold the last bit of every coefficient of every component."""
    missing = {component: set(range(64)) for component in frame.whole[10::3]}
    for scan in scans:
        first, last, bits = scan.whole[-3:] if frame.code in _PROGRESSIVE else (0, 63, 0)
        if scan.entropy_coded and not bits & 0x0F:
            for component in missing.keys() & scan.whole[5:-3:2]:
                missing[component] -= set(range(first, last + 1))
    return not any(missing.values())
