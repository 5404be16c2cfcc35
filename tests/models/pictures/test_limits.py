import struct
import zlib

import pytest
from PIL import Image, PngImagePlugin

from models.errors import LimitError
from models.pictures.decoding import decode
from tests.pictures import saved

PICTURE = Image.new("L", (16, 16), 99)
MEGABYTE = 2**20


def directory(*tags):
    return (
        struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHLL", *t) for t in tags) + bytes(4)
    )


def tiff(*tags, inner=()):
    """A grey pixel and a megabyte of ones at byte 8, then the `inner` directory, then the first."""
    own = [(256, 4, 1, 1), (257, 4, 1, 1), (258, 3, 1, 8), (262, 3, 1, 1), (273, 4, 1, 8)]
    values = b"\1" * MEGABYTE + directory(*inner)
    return b"II*\0" + struct.pack("<L", 8 + len(values)) + values + directory(*own, *tags)


def png_with(kind, payload, times):
    body, data = kind + payload, saved(PICTURE)
    chunk = struct.pack(">I", len(payload)) + body + struct.pack(">I", zlib.crc32(body))
    return data[:33] + chunk * times + data[33:]


OVERLAPPING = [(40_000 + i, 7, MEGABYTE, 8) for i in range(1000) if i != 965]
INNER = (34665, 4, 1, 8 + MEGABYTE)
COSTLY = {
    "TIFF whose tags share a megabyte": lambda: tiff(*OVERLAPPING),
    "the same, a directory down": lambda: tiff(INNER, inner=OVERLAPPING),
    "TIFF whose directory points to itself": lambda: tiff(INNER, inner=[INNER]),
    "TIFF of half a million numbers": lambda: tiff((279, 3, MEGABYTE // 2, 8)),
    "EXIF in a PNG": lambda: saved(PICTURE, exif=tiff(*OVERLAPPING)),
    "EXIF in a WebP": lambda: saved(PICTURE, "WEBP", exif=tiff(*OVERLAPPING)),
    "PNG of profiles": lambda: png_with(b"iCCP", b"a\0\0" + zlib.compress(bytes(MEGABYTE)), 999),
}


@pytest.mark.parametrize("build", COSTLY.values(), ids=COSTLY)
def test_costly_file_is_refused_by_a_stated_limit(build):
    with pytest.raises(LimitError, match=r"limit.* \d+"):
        decode(build())


def test_file_in_too_many_pieces_is_refused(monkeypatch):
    monkeypatch.setattr("models.pictures.limits.MAX_READS", 1000)
    gif = saved(PICTURE, "GIF", comment=b"x" * 255 * 999)
    for data in (png_with(b"emTy", b"", 999), gif):
        with pytest.raises(LimitError, match="1,000 pieces"):
            decode(data)


@pytest.mark.filterwarnings("ignore")
def test_much_metadata_within_the_limits_is_read():
    texts = PngImagePlugin.PngInfo()
    for i in range(30):
        texts.add_text(f"note {i}", "words " * 999, zip=True)
    assert decode(saved(PICTURE, pnginfo=texts)).size_wh == PICTURE.size
    assert decode(saved(PICTURE, "TIFF", big_tiff=True)).size_wh == PICTURE.size
    assert decode(tiff(OVERLAPPING[0], INNER, inner=[(37500, 7, 2**31, 8)])).size_wh == (1, 1)
