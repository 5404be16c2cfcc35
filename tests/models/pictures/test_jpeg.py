import io
import random
from contextlib import suppress

import pytest
from PIL import Image, ImageChops

from models.errors import InputError, LimitError
from models.pictures import jpeg
from models.pictures.decoding import CUT_SHORT, decode, open_image
from tests.pictures import JPEG, saved, street

SMALL = street().resize((100, 75))
KINDS = {
    "baseline": saved(SMALL, "JPEG"),
    "optimised": saved(SMALL, "JPEG", optimize=True, quality=95, subsampling=0),
    "restarts": saved(SMALL, "JPEG", restart_marker_blocks=2),
    "grey": saved(SMALL.convert("L"), "JPEG"),
    "CMYK": saved(SMALL.convert("CMYK"), "JPEG"),
    "RGB": saved(SMALL, "JPEG", keep_rgb=True),
    "progressive": saved(SMALL, "JPEG", progressive=True),
}
SINGLE_SCAN = [kind for kind in KINDS if kind != "progressive"]
SOS = b"\xff\xda"


def segment(code, payload=b""):
    return bytes([0xFF, code]) + (len(payload) + 2).to_bytes(2) + payload


def with_header(extra, data=KINDS["baseline"]):
    return data[:20] + extra + data[20:]


@pytest.mark.parametrize("data", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("trailer", [b"", bytes(99), SOS * 9999, JPEG], ids=len)
def test_whole_file_gives_pillows_pixels_and_no_warning(data, trailer):
    picture = decode(data + trailer)
    assert picture.image.tobytes() == Image.open(io.BytesIO(data)).convert("RGB").tobytes()
    assert picture.warnings == decode(data + trailer, 12).warnings == ()


@pytest.mark.parametrize("data", KINDS.values(), ids=KINDS)
def test_file_that_lacks_only_its_end_marker_loses_nothing(data):
    assert decode(data[:-2]).image == decode(data).image


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", [b"", jpeg.END, JPEG], ids=["none", "marker", "next frame"])
def test_file_cut_anywhere_says_so(kind, ending):
    data = KINDS[kind]
    # What only refines the last bit, or the last block, can go unnoticed before an end marker.
    last = data.rindex(SOS) if kind == "progressive" and ending == jpeg.END else len(data) - 60
    cuts = range(data.index(SOS) + 20, last, 37)
    assert len(cuts) > 9
    for cut in cuts:
        if b"\xff\xc4" not in data[max(cut - 99, cuts[0]) : cut + 1] or not ending:
            assert decode(data[:cut] + ending, 48).warnings == (CUT_SHORT,), cut


@pytest.mark.parametrize("kind", SINGLE_SCAN)
def test_file_that_lacks_only_its_end_marker_gets_no_warning(kind):
    assert decode(KINDS[kind][:-2]).warnings == ()


@pytest.mark.parametrize("data", KINDS.values(), ids=KINDS)
def test_losing_the_last_bytes_changes_no_pixel_or_says_so(data):
    whole = decode(data).image
    for lost in range(3, 60):
        picture = decode(data[:-lost])
        assert picture.warnings == (CUT_SHORT,) or picture.image == whole, lost


@pytest.mark.parametrize("kind", SINGLE_SCAN)
def test_loss_that_an_end_marker_hides_is_within_the_last_blocks(kind):
    whole = decode(KINDS[kind]).image
    for lost in range(3, 60):
        picture = decode(KINDS[kind][:-lost] + jpeg.END)
        left, top, *_ = ImageChops.difference(picture.image, whole).getbbox() or whole.size
        assert picture.warnings or (left >= whole.width - 24 and top >= whole.height - 16), lost


def test_file_cut_short_keeps_its_top():
    picture, top = decode(JPEG[: len(JPEG) // 2]), (0, 0, 768, 128)
    assert picture.image.crop(top).tobytes() == street().crop(top).tobytes()


def test_markers_inside_a_thumbnail_are_not_the_pictures():
    data = with_header(segment(0xE1, b"Exif\0\0" + KINDS["progressive"]))
    assert decode(data).image.tobytes() == decode(KINDS["baseline"]).image.tobytes()


def test_colour_profile_is_kept():
    profile = random.Random(0).randbytes(200_000)
    assert open_image(saved(SMALL, "JPEG", icc_profile=profile)).info["icc_profile"] == profile


def repeated_scan():
    data = KINDS["progressive"]
    return data[:-2] + data[data.rindex(SOS) : -2] * 2000 + jpeg.END


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (repeated_scan, "2010 scans; the limit is 64"),
        (lambda: with_header(segment(0xFE) * 10**6), "4096 markers"),
        (lambda: with_header(segment(0xDB, bytes(65 * 1000)) * 5), "256 kB"),
    ],
    ids=["scans", "markers", "tables"],
)
@pytest.mark.parametrize("read", [open_image, decode])
def test_costly_file_is_refused_by_a_stated_limit(read, build, limit):
    with pytest.raises(LimitError, match=limit):
        read(build())


def test_padding_and_metadata_never_reach_pillow():
    photoshop = segment(0xED, b"Photoshop 3.0\0" + (b"8BIM" + bytes(8)) * 5000)
    data = with_header(bytes(10**6) + b"\xff" * 10**6 + photoshop * 9)
    assert jpeg.clean(data).lenient() == KINDS["baseline"]


def test_cleaning_a_mutated_file_never_grows_it_and_is_done_once():
    rng, cleaned = random.Random(0), 0
    for _ in range(1500):
        data = bytearray(rng.choice(list(KINDS.values())))
        for _ in range(rng.randrange(1, 4)):
            at = 3 + int(len(data) * rng.random() ** 3)
            marker = bytes([0xFF, rng.randrange(0xC0, 0x100)])
            data[at : at + rng.randrange(9)] = rng.choice([marker, rng.randbytes(2), b""])
        with suppress(InputError):
            once = jpeg.clean(bytes(data))
            assert len(once.data) <= len(data)
            assert jpeg.clean(once.lenient()).data == once.data
            cleaned += 1
    assert 500 < cleaned < 1500
