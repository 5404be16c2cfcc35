"""Marking detections on a full-size RGB picture, in place."""

import io
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from models.detections import Box, Detection

COLOURS = {"pedestrian": "#ffd23f", "car": "#3bceff"}
# A blurred box grows by this share of its size and these pixels, in case it was drawn tight.
BLUR_MARGIN, BLUR_PIXELS = 0.15, 4
# All that is left of a blurred object is this many colours along its longer side.
BLUR_CELLS = 5


def draw_boxes(image: Image.Image, detections: Sequence[Detection]) -> None:
    line = max(2, round(max(image.size) / 400))
    font, pen = ImageFont.load_default(6 * line), ImageDraw.Draw(image)
    for each in reversed(detections):  # The best comes last, and so lies on top.
        pen.rectangle(each.box, outline=COLOURS[each.label], width=line)
    tags: list[Box] = []
    for each in detections:
        text = f"{each.label} {each.score:.2f}"
        size = font.getlength(text) + 2 * line, 8 * line
        if tag := _place_tag(each.box, size, image.size, tags):
            tags.append(tag)
            pen.rectangle(tag, COLOURS[each.label])
            pen.text((tag.x1 + line, (tag.y1 + tag.y2) / 2), text, "black", font, "lm")


def _place_tag(
    box: Box, size: tuple[float, float], image_wh: tuple[int, int], taken: Sequence[Box]
) -> Box | None:
    """Return a free place above the box, or else below it."""
    (width, height), x = size, max(0, min(box.x1, image_wh[0] - size[0]))
    for y in (max(0, box.y1 - height), min(box.y2, image_wh[1] - height)):
        if not any(x < t.x2 and t.x1 < x + width and abs(y - t.y1) < height for t in taken):
            return Box(x, y, x + width, y + height)
    return None


def blur_objects(image: Image.Image, detections: Sequence[Detection]) -> None:
    """Throw the detail away. A Gaussian blur only weakens it, and can be partly undone."""
    for x1, y1, x2, y2 in (each.box for each in detections):
        dx, dy = BLUR_MARGIN * (x2 - x1) + BLUR_PIXELS, BLUR_MARGIN * (y2 - y1) + BLUR_PIXELS
        left, top = max(0, math.floor(x1 - dx)), max(0, math.floor(y1 - dy))
        right, bottom = min(image.width, math.ceil(x2 + dx)), min(image.height, math.ceil(y2 + dy))
        size = right - left, bottom - top
        coarse = image.reduce(math.ceil(max(size) / BLUR_CELLS), (left, top, right, bottom))
        image.paste(coarse.resize(size, Image.Resampling.BILINEAR), (left, top))


STYLES = {"boxes": draw_boxes, "blur": blur_objects}


def as_jpeg(image: Image.Image) -> bytes:
    image.info.clear()  # Pillow would copy the source's comment.
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
