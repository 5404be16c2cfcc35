import io
import random

import numpy as np
import pytest
from PIL import Image

from models.errors import DamagedImageError, InputError, LimitError, NotAnImageError
from models.pictures.decoding import decode, open_image, upright_size
from models.pictures.sources import read_picture
from tests.pictures import JPEG, blank_png, oriented, saved, street

CLEAN = street().resize((192, 144))
GREY = CLEAN.convert("L")
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"]


def difference(picture, expected):
    assert picture.image.mode == "RGB"
    return np.abs(np.asarray(picture.image, float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(format, orientation):
    data = oriented(CLEAN, orientation, format)
    for long_side, expected in [(None, CLEAN), (48, CLEAN.resize((48, 36)))]:
        picture = decode(data, long_side)
        assert picture.size_wh == upright_size(open_image(data)) == CLEAN.size
        assert difference(picture, expected) < 8


@pytest.mark.parametrize(
    ("data", "expected", "allowed"),
    [
        *(pytest.param(saved(CLEAN, each), CLEAN, 8, id=each) for each in FORMATS),
        pytest.param(saved(GREY), GREY, 0, id="grey"),
        pytest.param(saved(GREY.convert("LA")), GREY, 0, id="grey with alpha"),
        pytest.param(saved(CLEAN.quantize()), CLEAN.quantize(), 0, id="palette"),
        pytest.param(saved(CLEAN.convert("RGBA")), CLEAN, 0, id="alpha"),
        pytest.param(saved(GREY.convert("1")), GREY.convert("1"), 0, id="one bit"),
        pytest.param(saved(CLEAN.convert("CMYK"), "JPEG"), CLEAN, 8, id="CMYK JPEG"),
        pytest.param(saved(CLEAN.convert("CMYK"), "TIFF"), CLEAN, 0, id="CMYK TIFF"),
        pytest.param(saved(Image.fromarray(np.uint16(GREY) * 257)), GREY, 0, id="16-bit PNG"),
        pytest.param(
            saved(Image.fromarray((np.uint16(GREY) * 257).astype(">u2")), "TIFF"),
            GREY,
            0,
            id="16-bit big-endian TIFF",
        ),
        pytest.param(saved(Image.fromarray(np.float32(GREY) / 255), "TIFF"), GREY, 0, id="float"),
        *(
            pytest.param(saved(Image.fromarray(np.uint16(GREY) << n)), GREY, 1, id=f"{8 + n} in 16")
            for n in (0, 2, 4, 6)
        ),
        pytest.param(saved(Image.fromarray(np.float32(GREY) / 250), "TIFF"), GREY, 4, id="over 1"),
        pytest.param(saved(CLEAN, icc_profile=bytes(3_000_000)), CLEAN, 0, id="large profile"),
        pytest.param(saved(CLEAN, "JPEG", progressive=True), CLEAN, 8, id="progressive"),
        pytest.param(saved(CLEAN, "JPEG") + b"\0junk" * 99, CLEAN, 8, id="trailing bytes"),
        pytest.param(saved(CLEAN, "JPEG", exif=b"Exif\0\0junk"), CLEAN, 8, id="broken EXIF"),
        *(
            pytest.param(
                saved(CLEAN, each, save_all=True, append_images=[CLEAN.rotate(180)]),
                CLEAN,
                8,
                id=f"first frame of {each}",
            )
            for each in ("MPO", "GIF", "PNG", "WEBP", "TIFF")
        ),
    ],
)
def test_ordinary_picture_equals_its_clean_copy(data, expected, allowed):
    picture = decode(data)
    assert difference(picture, expected) <= allowed
    assert picture.warnings == ()


def test_transparency_lies_on_white():
    assert decode(saved(Image.new("RGBA", (2, 2)))).image.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (b"", DamagedImageError, "empty"),
        (b"<!doctype html><p>Not found", NotAnImageError, "HTML"),
        (b"\xef\xbb\xbf\n<html>", NotAnImageError, "HTML"),
        (b"hello", NotAnImageError, "text, not a picture. Send one of JPEG"),
        ('{"name": "é"}\r\n'.encode(), NotAnImageError, "text, not a picture"),
        (b"BMW, Audi and other cars\n" * 9, NotAnImageError, "text, not a picture"),
        (saved(CLEAN, "PPM"), NotAnImageError, "Send one of JPEG"),
        (saved(CLEAN, "EPS"), NotAnImageError, "Send one of JPEG"),
        (JPEG[:60], DamagedImageError, "cut short"),
        (JPEG[: JPEG.index(b"\xff\xda") + 14], DamagedImageError, "before its first pixel"),
        (JPEG[: JPEG.index(b"\xff\xda") + 14] + b"\xff\xd9", DamagedImageError, "first pixel"),
        (saved(CLEAN)[:2000], DamagedImageError, "cut short"),
        (blank_png(70_000, 1), LimitError, "65500 pixels a side"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_pixels_is_named(data, error, cause):
    with pytest.raises(error, match=cause):
        decode(data)


def test_pixel_limit_is_checked_on_the_header_alone():
    with pytest.raises(LimitError, match=r"2000×1000.* 1 megapixels"):
        decode(blank_png(2000, 1000)[:100], max_pixels=1_000_000)


def test_large_jpeg_is_reduced_as_it_is_decoded(monkeypatch):
    data, resized, resize = saved(CLEAN.resize((4001, 3003)), "JPEG"), [], Image.Image.resize
    monkeypatch.setattr(
        Image.Image, "resize", lambda self, *a: resized.append(self.size) or resize(self, *a)
    )
    picture = decode(data, 192)
    assert (picture.size_wh, resized) == ((4001, 3003), [(501, 376)])
    assert difference(picture, CLEAN) < 6


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_pillow_image_comes_upright_and_is_left_alone(format):
    image = Image.open(io.BytesIO(oriented(CLEAN, 6, format)))
    for _ in range(2):
        picture = read_picture(image, 96)
        assert (picture.size_wh, picture.image.size) == (CLEAN.size, (96, 72))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.filterwarnings("ignore")
def test_mutated_file_is_a_picture_or_a_named_fault(format):
    rng, valid, refused = random.Random(0), oriented(CLEAN.resize((64, 48)), 6, format), 0
    for _ in range(150):
        data = bytearray(valid[: rng.choice([None, rng.randrange(1, len(valid))])])
        for _ in range(rng.randrange(1, 5)):
            data[int(len(data) * rng.random() ** 3)] = rng.choice([0, 255, rng.randrange(256)])
        try:
            assert decode(bytes(data), 64, 4_000_000).image.mode == "RGB"
        except InputError:
            refused += 1
    assert 0 < refused < 150
