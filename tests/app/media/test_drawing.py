import numpy as np
from PIL import Image

from app.media import draw
from models import Box, Detection, Detections

BLANK = Image.new("RGB", (200, 100))


def test_box_is_drawn_on_a_copy_with_its_label_above():
    found = [Detection("cone", 0.9, Box(20, 40, 60, 90))]
    assert draw(BLANK, found, labels=False).getbbox() == (20, 40, 61, 91)
    assert draw(np.asarray(BLANK), found).getbbox()[1] < 30
    assert BLANK.getbbox() is None


def test_each_class_has_a_colour_of_its_own_in_every_picture():
    classes = ("cone", "bicycle", "car", "dog")
    boxes = np.array([(50 * i, 10, 50 * i + 30, 90) for i in range(4)], float)
    found = Detections(boxes, np.ones(4), np.arange(4), classes)
    together = [draw(BLANK, found, labels=False).getpixel((50 * i, 50)) for i in range(4)]
    assert len(set(together)) == 4
    assert draw(BLANK, found[3:], labels=False).getpixel((150, 50)) == together[3]
