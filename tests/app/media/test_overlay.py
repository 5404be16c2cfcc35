import numpy as np
import pytest
from PIL import Image

from app.media.overlay import draw_places, draw_tracks
from models import Box
from models.tracking import Places, Sighting


@pytest.mark.parametrize(
    ("line", "inwards"),
    [
        ([20, 100, 180, 100], (0, 1)),
        ([180, 100, 20, 100], (0, -1)),
        ([100, 180, 100, 20], (1, 0)),
        ([100, 20, 100, 180], (-1, 0)),
    ],
)
def test_the_arrow_points_to_what_is_counted_as_in(line, inwards):
    image, places = Image.new("RGB", (200, 200)), Places.of({"a": line})
    draw_places(image, places)
    ahead, behind = (tuple(100 + step * np.array(inwards)) for step in (22, -22))
    assert (image.getpixel(ahead), image.getpixel(behind)) == ((255, 255, 255), (0, 0, 0))
    assert places.lines[0].depth(ahead) > 0


def test_a_track_keeps_a_colour_of_its_own():
    def colours(*numbers):
        image = Image.new("RGB", (100, 50))
        boxes = [Box(10, 10, 40, 40), Box(60, 10, 90, 40)]
        seen = zip(boxes, numbers, strict=True)
        draw_tracks(image, [Sighting("car", 1, box, n, 0, image.size) for box, n in seen])
        return image.getpixel((10, 30)), image.getpixel((60, 30))

    first, second = colours(1, 2)
    assert first != second
    assert colours(2, 1) == (second, first)
