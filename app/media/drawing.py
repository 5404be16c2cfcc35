"""Marking detections on a full-size RGB picture, in place."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from app.media.privacy import hide
from models.detections import Box, Detection

COLOURS = {"pedestrian": "#ffd23f", "car": "#3bceff"}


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


STYLES = {"boxes": draw_boxes, "blur": hide}


def as_jpeg(image: Image.Image) -> bytes:
    image.info.clear()  # Pillow would copy the source's comment.
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
