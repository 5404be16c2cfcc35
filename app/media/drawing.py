"""Marking detections on a full-size RGB picture, in place."""

import io
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from models.detections import Box, Detection, Detections

COLOURS = {"pedestrian": "#ffd23f", "car": "#3bceff"}
# Steps of this many degrees keep any number of hues well apart.
GOLDEN_ANGLE = 137.5


def draw_boxes(image: Image.Image, detections: Sequence[Detection], *, labels: bool = True) -> None:
    line = max(2, round(max(image.size) / 400))
    font, pen = ImageFont.load_default(6 * line), ImageDraw.Draw(image)
    colours = _colours(detections)
    for each in reversed(detections):  # The best comes last, and so lies on top.
        pen.rectangle(each.box, outline=colours[each.label], width=line)
    tags: list[Box] = []
    for each in detections if labels else ():
        others = [other.box for other in detections if not _holds(other.box, each.box)]
        for text in (f"{each.label} {each.score:.2f}", f"{each.score:.2f}"):
            size = font.getlength(text) + 2 * line, 8 * line
            if tag := _place_tag(each.box, size, image.size, others + tags):
                tags.append(tag)
                pen.rectangle(tag, colours[each.label])
                pen.text((tag.x1 + line, (tag.y1 + tag.y2) / 2), text, "black", font, "lm")
                break


def _colours(detections: Sequence[Detection]) -> dict[str, str]:
    """A class keeps its colour from picture to picture, whichever others are found with it."""
    if isinstance(detections, Detections):
        numbers = {name: number for number, name in enumerate(detections.classes)}
    else:
        numbers = {each.label: zlib.crc32(each.label.encode()) for each in detections}
    hues = {name: (330 + GOLDEN_ANGLE * number) % 360 for name, number in numbers.items()}
    return {name: f"hsl({hue:.0f}, 100%, 65%)" for name, hue in hues.items()} | COLOURS


def _holds(outer: Box, box: Box) -> bool:
    """A tag cannot keep off such a box, as that of a car behind a person, or its own."""
    return outer.x1 <= box.x1 and outer.y1 <= box.y1 and box.x2 <= outer.x2 and box.y2 <= outer.y2


def _place_tag(
    box: Box, size: tuple[float, float], image_wh: tuple[int, int], taken: Sequence[Box]
) -> Box | None:
    """Return a place above, below or inside the box that covers no other box and no tag."""
    (width, height), x = size, max(0, min(box.x1, image_wh[0] - size[0]))
    for y in (max(0, box.y1 - height), min(box.y2, image_wh[1] - height), box.y1):
        if not any(x < t.x2 and t.x1 < x + width and y < t.y2 and t.y1 < y + height for t in taken):
            return Box(x, y, x + width, y + height)
    return None


def as_jpeg(image: Image.Image) -> bytes:
    image.info.clear()  # Pillow would copy the source's comment.
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
