"""The sample photo, what is in it, and the ways that cameras and editors save a picture."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from models.boxes import iou
from models.datasets import Photo

SAMPLE = Path(__file__).parents[1] / "app" / "static" / "street.jpg"
JPEG = SAMPLE.read_bytes()
# Model-labelled.
PEOPLE = [
    (378, 186, 405, 265),
    (389, 178, 410, 258),
    (400, 216, 428, 294),
    (629, 252, 666, 353),
    (664, 248, 697, 344),
]
CAR = (734, 49, 768, 93)

# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def street():
    return Image.open(io.BytesIO(JPEG)).convert("RGB")


def labelled(*rows, size_wh=(640, 480)):
    """A photo with no file, from rows of corners, class and whether to ignore the box."""
    boxes, labels, ignored = ([row[i] for row in rows] for i in range(3))
    arrays = np.array(boxes, float).reshape(-1, 4), np.array(labels, int), np.array(ignored, bool)
    return Photo(Path(), size_wh, *arrays)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def oriented(image, orientation, format="JPEG", **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(STORED[orientation]) if orientation in STORED else image
    return saved(stored, format, exif=exif.tobytes(), **options)


def blank_png(width, height):
    """A valid black RGB picture of any size, made without holding its pixels."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    packer, row = zlib.compressobj(1), bytes(1 + 3 * width)
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")


def boxes(detections, label=None):
    return [each.box for each in detections if label in (None, each.label)]


def assert_alike(first, second, threshold, overlap=0.85, slack=0.1):
    """Whatever either reports from `threshold` up, the other does too: class, box and score.

    A score near the threshold may fall either way, so both must come from a lower one.
    """
    assert first[0].score >= threshold
    for these, others in ((first, second), (second, first)):
        for each in (each for each in these if each.score >= threshold):
            alike = [other for other in others if abs(other.score - each.score) <= slack]
            assert overlaps([each.box], boxes(alike, each.label)) > overlap, (each, others)


def overlaps(wanted, found):
    """Return each wanted box's best IoU among the found ones."""
    wanted, found = (np.array(each, float).reshape(-1, 4) for each in (wanted, [*found, [0] * 4]))
    return iou(wanted, found).max(1)
