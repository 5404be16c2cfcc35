"""From a file's bytes to upright RGB pixels, no larger than they need to be."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from models.errors import DamagedImageError, InputError, LimitError, NotAnImageError
from models.pictures import jpeg
from models.pictures.limits import MeteredFile, check_structure

FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF"]
if find_spec("pillow_heif"):  # A machine that only trains can do without it.
    import_module("pillow_heif").register_heif_opener(thumbnails=False, depth_images=False)
    FORMATS.append("HEIF")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif"),
}

PngImagePlugin.MAX_TEXT_CHUNK = 16 * 2**20  # Editors write more XMP than the default 1 MB.

MAX_PIXELS = 120_000_000
# JPEG's limit, for every format: each row costs memory, so a sliver of few pixels can be huge.
MAX_SIDE = 65_500
CUT_SHORT = "The JPEG is cut short or damaged; what is missing was read as grey or as a blur."

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Every picture format has a control character in its header.
_TEXT = re.compile(rb"[^\x00-\x08\x0e-\x1f]*")
_SIDEWAYS = (5, 6, 7, 8)
_WHITES = (255, 1023, 4095, 16383, 65535)
# What Pillow's decoders raise on bad data.
_FAULTS = (
    *(OSError, SyntaxError, ValueError, EOFError, RuntimeError, ArithmeticError),
    *(LookupError, TypeError, struct.error),
)


@dataclass(frozen=True)
class Picture:
    """Upright RGB pixels, which may be a reduced copy of a picture whose full size is `size_wh`."""

    image: Image.Image
    size_wh: tuple[int, int]
    warnings: tuple[str, ...] = ()


def fit(size_wh: tuple[int, int], long_side: int) -> tuple[int, int]:
    """Scale a size, up or down, to a long side."""
    width, height = (max(1, round(side * long_side / max(size_wh))) for side in size_wh)
    return width, height


def open_image(data: bytes, max_pixels: int = MAX_PIXELS) -> ImageFile:
    """Read a picture's header and hold it to the limits, without decoding any pixel."""
    return _open(jpeg.clean(data).lenient() if data.startswith(jpeg.START) else data, max_pixels)


def decode(data: bytes, long_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Picture:
    """Decode a picture's first frame, reduced to `long_side` if it is larger."""
    with _naming_faults(max_pixels):
        if not data.startswith(jpeg.START):
            return _decode(_open(data, max_pixels), long_side)
        cleaned, strict = jpeg.clean(data), None
        if not cleaned.cut_short:
            with suppress(OSError):
                strict = _decode(_open(cleaned.strict(), max_pixels), long_side)
        if strict and cleaned.ended:
            return strict
        # Some cameras write no end marker. The two readings go on with different bits after the
        # last byte, so they agree only if none was needed.
        lenient = _decode(_open(cleaned.lenient(), max_pixels), long_side)
        return lenient if lenient == strict else replace(lenient, warnings=(CUT_SHORT,))


def from_pillow(image: Image.Image, long_side: int | None = None) -> Picture:
    """As `decode`, of a Pillow image, which is left as it was."""
    with _naming_faults(MAX_PIXELS):
        return _normalise(image, image.size, long_side)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the size that `decode` will report, from an image that is only opened."""
    # Pillow has already turned a TIFF's size.
    sideways = image.format != "TIFF" and _orientation(image) in _SIDEWAYS
    return image.size[::-1] if sideways else image.size


def _open(data: bytes, max_pixels: int) -> ImageFile:
    if not data:
        raise DamagedImageError("The picture is empty (0 bytes).")
    if _TEXT.fullmatch(data[:256]):
        found = "an HTML or XML page" if b"<" in data[:8] else "text"
        raise _not_a_picture(f"{found}, not a picture")
    check_structure(data)
    with _naming_faults(max_pixels):
        try:
            image = Image.open(MeteredFile(data), formats=FORMATS)
        except UnidentifiedImageError:
            raise _unidentified(data) from None
    width, height = image.size
    if width * height > max_pixels or max(width, height) > MAX_SIDE:
        raise LimitError(f"The picture is {width}×{height}. {_limits(max_pixels)}")
    return image


def _decode(image: Image.Image, long_side: int | None) -> Picture:
    size = image.size
    # A JPEG can be decoded at 1/2, 1/4 or 1/8 scale for a fraction of the work.
    drafted = image.draft(None, fit(size, long_side)) if long_side else None
    image.load()
    return _normalise(image, size, long_side, drafted[1] if drafted else None)


def _normalise(
    image: Image.Image,
    size: tuple[int, int],
    long_side: int | None,
    extent: tuple[float, float, float, float] | None = None,
) -> Picture:
    image.load()  # Some formats turn themselves upright as they load.
    orientation = _orientation(image)
    image = _as_rgb(image)
    if long_side and max(size) > long_side:
        image = image.resize(fit(size, long_side), Image.Resampling.BILINEAR, extent, 2.0)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    return Picture(image, size[::-1] if orientation in _SIDEWAYS else size)


def _orientation(image: Image.Image) -> int:
    if isinstance(exif := image.info.get("exif"), bytes):
        check_structure(exif.replace(b"Exif\0\0", b"", exif.count(b"Exif\0\0", 0, 12)))
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _FAULTS:  # Broken metadata does not spoil good pixels.
        return 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":  # Pillow's own conversion clips these to white.
        values = np.nan_to_num(np.asarray(image))
        peak = float(values.max())
        # Cameras put 8 to 16 bits in such a file, and floats that end at 1 may overshoot.
        fitting = (level for level in _WHITES if peak <= level)
        white = 1 if image.mode == "F" and peak < 2 else next(fitting, peak)
        grey = np.multiply(values, 255 / white, dtype=np.float32)
        image = Image.fromarray(grey.clip(0, 255, out=grey).round(out=grey).astype(np.uint8))
    if image.has_transparency_data:  # Show it as a viewer would, on white.
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _unidentified(data: bytes) -> InputError:
    for name in FORMATS:
        recognises = Image.OPEN[name][1]
        if recognises and len(data) >= 3 and recognises(data[:16]):
            return DamagedImageError(
                f"The {name} header is damaged or cut short; it has no pixels."
            )
    return _not_a_picture("not a picture in a known format")


def _not_a_picture(found: str) -> NotAnImageError:
    return NotAnImageError(f"This is {found}. Send one of {', '.join(FORMATS)}.")


def _limits(max_pixels: int) -> str:
    return (
        f"The limits are {max_pixels / 1e6:g} megapixels and {MAX_SIDE} pixels a side; reduce it."
    )


@contextmanager
def _naming_faults(max_pixels: int) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise LimitError(f"The picture is too large. {_limits(max_pixels)}") from error
    except _FAULTS as error:
        raise DamagedImageError(f"The picture is damaged or cut short: {error}") from error
