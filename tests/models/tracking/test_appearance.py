import numpy as np
import pytest
from PIL import Image

from models.pictures.decoding import Picture
from models.tracking.appearance import LENGTH, describe, unlikeness


def people(*clothes, scale=1):
    """Return the looks of figures with these shirts and trousers, in a picture decoded smaller."""
    image = Image.new("RGB", (40 * len(clothes), 80))
    for i, (shirt, trousers) in enumerate(clothes):
        image.paste(shirt, (40 * i, 0, 40 * i + 40, 40))
        image.paste(trousers, (40 * i, 40, 40 * i + 40, 80))
    boxes = np.array([(40 * i, 0, 40 * i + 40, 80) for i in range(len(clothes))], float) * scale
    return describe(Picture(image, (image.width * scale, image.height * scale)), boxes)


@pytest.mark.parametrize("scale", [1, 4])
def test_looks_differ_by_colour_and_by_where_it_is(scale):
    known = people(("red", "navy"))
    seen = people(("red", "navy"), ("white", "navy"), ("navy", "red"), scale=scale)
    assert unlikeness(known, seen).tolist() == [pytest.approx([0, 0.5, 1], abs=1e-6)]


@pytest.mark.parametrize("boxes", [[], [(-5, -5, 99, 99)], [(9.7, 9.7, 10, 10)]])
def test_any_box_has_a_look(boxes):
    looks = describe(
        Picture(Image.new("RGB", (10, 10)), (10, 10)), np.reshape(boxes, (-1, 4)) * 1.0
    )
    assert looks.shape == (len(boxes), LENGTH)
    assert np.linalg.norm(looks, axis=1).tolist() == pytest.approx([1] * len(boxes))
