import itertools

import numpy as np
import pytest
from PIL import Image

from app.media import blur
from app.media.privacy import held, hide, search_options
from models import Box, Detection
from tests.pictures import CAR, PEOPLE, oriented, street


def detail(image, box):
    """The mean curvature along rows, which smooth ramps of colour lack."""
    return np.abs(np.diff(np.asarray(image.convert("L").crop(box), float), 2)).mean()


def head(box):
    x1, y1, x2, y2 = box
    return x1 + (x2 - x1) // 4, y1, x2 - (x2 - x1) // 4, y1 + (y2 - y1) // 5


def test_all_five_people_and_the_car_are_hidden(detector):
    blurred = blur(street(), detector)
    for box in [*PEOPLE, *map(head, PEOPLE), CAR]:
        assert detail(blurred, box) < detail(street(), box) / 4, box
    assert (np.asarray(blurred) == np.asarray(street())).all(2).mean() > 0.85


def test_small_people_in_a_large_frame_are_hidden(detector):
    frame = Image.new("RGB", (2560, 640), "grey")
    frame.paste(street().reduce(2))
    blurred = blur(frame, detector)
    for box in ([side // 2 for side in person] for person in PEOPLE):
        assert detail(blurred, box) < detail(frame, box) / 4, box


def test_copy_is_upright_and_bare_and_the_original_untouched(detector):
    blurred = blur(oriented(street(), 6, comment="secret"), detector, size=192, tile=False)
    assert (blurred.size, blurred.info, dict(blurred.getexif())) == ((768, 576), {}, {})
    original = street()
    assert blur(original, detector, tile=False) != original == street()


@pytest.mark.parametrize(
    ("side", "score", "min_score", "hidden"),
    [
        (30, 0.03, None, True),
        (600, 0.03, None, False),
        (600, 0.33, None, True),
        (600, 0.03, 0.03, True),
    ],
)
def test_only_a_large_and_unlikely_box_is_spared(side, score, min_score, hidden):
    found = [Detection("pedestrian", score, Box(0, 0, side, side))]
    assert bool(search_options((640, 640), min_score=min_score).select(found)) == hidden


def test_nobody_in_a_crowd_is_left_for_being_the_101st(detector):
    walker, places = street().crop((624, 246, 670, 358)).reduce(2), []
    crowd = Image.new("RGB", (640, 640), "grey")
    for x, y in itertools.product(range(10, 610, 38), range(6, 580, 70)):
        crowd.paste(walker, (x, y))
        places.append((x + 3, y + 3, x + 21, y + 53))
    blurred = blur(crowd, detector)
    assert len(places) == 144
    assert all(detail(blurred, box) < detail(crowd, box) / 3 for box in places)


def test_defaults_give_way_to_options():
    assert not search_options((640, 480)).tile
    assert search_options((3840, 2160)).tile
    chosen = search_options((3840, 2160), min_score=0, size=320, tile=False)
    assert (chosen.min_score, chosen.size, chosen.tile) == (0, 320, False)


@pytest.mark.parametrize(
    "boxes",
    [
        [(0, 0, 100, 100)],
        [(90.5, 80.5, 120, 130), (500, 500, 600, 600)],
        [(10, 10, 90, 90), (20, 20, 40, 40), (20, 20, 40, 40), (5, 60, 30, 99)],
        [(x, y, x + 15, y + 30) for x in range(0, 85, 6) for y in range(0, 70, 6)],
    ],
    ids=["whole", "outside", "nested", "crowd"],
)
def test_nothing_inside_a_box_is_left(boxes):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8))
    before = np.asarray(image)
    hide(image, [Detection("pedestrian", 0.1, Box(*box)) for box in boxes])
    for x1, y1, x2, y2 in np.int_(boxes):
        assert not (np.asarray(image) == before).all(2)[y1:y2, x1:x2].any()


@pytest.mark.parametrize(
    ("found", "hidden"),
    [
        ([], []),
        (["a"], ["a"]),
        (["", "", "", "a", "", "", ""], ["", "a", "a", "a", "a", "a", ""]),
        (["a", "", "", "", "b"], ["a", "a", "ab", "b", "b"]),
    ],
)
def test_detections_are_held_before_and_after(found, hidden):
    assert [(i, "".join(each)) for i, each in held(enumerate(found), 2)] == list(enumerate(hidden))
