import numpy as np
import pytest
from PIL import Image, ImageColor

from app.media import draw
from app.media.drawing import COLOURS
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


@pytest.mark.parametrize("other", [Box(10, 0, 190, 38), Box(70, 0, 190, 99), Box(0, 0, 64, 30)])
def test_label_never_lies_on_another_object(other):
    found = [Detection("pedestrian", 0.9, Box(20, 40, 60, 90)), Detection("car", 0.5, other)]
    pixels = np.asarray(draw(BLANK, found))
    yellow = (pixels == ImageColor.getrgb(COLOURS["pedestrian"])).all(2)
    bare = np.asarray(draw(BLANK, found[:1], labels=False)).any(2)
    assert (yellow & ~bare).any()
    assert not yellow[other.y1 : other.y2, other.x1 : other.x2].any()
