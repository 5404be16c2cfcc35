import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from models import Detection, InputError
from models.detections import SearchOptions
from models.pictures.sources import read_picture
from models.pictures.views import plan_views
from tests.pictures import (
    CAR,
    JPEG,
    PEOPLE,
    SAMPLE,
    assert_alike,
    boxes,
    oriented,
    overlaps,
    street,
)

CLEAR_PEOPLE = PEOPLE[3:]


def test_finds_the_people_and_the_car(sample_detections):
    assert (overlaps(PEOPLE, boxes(sample_detections, "pedestrian")) >= 0.5).sum() >= 3
    assert overlaps([CAR], boxes(sample_detections, "car")) >= 0.5
    assert len(sample_detections) <= 8


def test_boxes_are_ranked_and_inside_the_picture(detector):
    found = detector(street().crop((640, 60, 760, 330)), min_score=0)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert found
    assert all(0 <= x1 < x2 <= 120 and 0 <= y1 < y2 <= 270 for x1, y1, x2, y2 in boxes(found))


def test_every_kind_of_source_gives_the_same(detector):
    expected = detector(SAMPLE, min_score=0.1)
    bgr = np.array(street())[..., ::-1].copy()
    sources = [str(SAMPLE), JPEG, io.BytesIO(JPEG), street(), bgr[..., ::-1]]
    with ThreadPoolExecutor(4) as executor:
        for found in executor.map(lambda source: detector(source, min_score=0.1), sources):
            assert_alike(found, expected, 0.3, overlap=0.97, slack=0.02)


def test_turned_photo_gives_the_same(plain):
    """It is reduced before it is turned, which rounds differently; int8 would magnify that."""
    found = (plain(each, min_score=0.1) for each in (SAMPLE, oriented(street(), 6, "PNG")))
    assert_alike(*found, 0.3, overlap=0.9, slack=0.03)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((8, 8), np.uint8), r"\(height, width, 3\).*got shape \(8, 8\)"),
        (np.zeros((3, 8, 8), np.uint8), r"\(height, width, 3\)"),
        (np.zeros((0, 8, 3), np.uint8), r"\(height, width, 3\)"),
        (np.zeros((8, 8, 3), np.float32), "uint8.*float32"),
        (io.StringIO(), "binary mode"),
        ([JPEG], "got list"),
        (None, "got NoneType"),
    ],
)
def test_unusable_source_is_named(detector, source, cause):
    with pytest.raises(InputError, match=cause):
        detector(source)


def test_detections_are_also_arrays(sample_detections):
    found = sample_detections
    rows = zip(found.labels, found.scores, map(tuple, found.xyxy), strict=True)
    assert list(found) == [Detection(*row) for row in rows]
    assert found[found.class_ids == 1] == [each for each in found if each.label == "car"]
    assert found[-1] == list(found)[-1]
    assert found[:0].xyxy.shape == (0, 4)


def test_batch_keeps_the_order_though_its_source_reuses_one_array(detector):
    def frames():
        buffer = np.empty((576, 768, 3), np.uint8)
        for shown in shows:
            buffer[:] = street() if shown else 0
            yield buffer

    shows = [True, False, False, True, True, False, True]
    found = detector.batch(frames(), labels="pedestrian")
    assert [set(each.labels) for each in found] == [{"pedestrian"} if s else set() for s in shows]
    with pytest.raises(InputError, match="many images"):
        detector.batch(str(SAMPLE))


def test_options_filter(detector, sample_detections):
    assert detector(SAMPLE, labels="car") == [d for d in sample_detections if d.label == "car"]
    assert detector(SAMPLE, labels="Car, person") == sample_detections
    assert detector(SAMPLE, min_score=0.05)[: len(sample_detections)] == sample_detections
    assert detector(SAMPLE, max_detections=2) == sample_detections[:2]
    assert detector(SAMPLE, min_score=sample_detections[1].score) == sample_detections[:2]


@pytest.mark.parametrize("shape", [(480, 640), (360, 640), (640, 640)])
@pytest.mark.parametrize(("level", "noise"), [(0, 2), (5, 6), (16, 2)])
def test_dark_noise_gives_nothing(detector, shape, level, noise):
    grey = np.random.default_rng(0).normal(level, noise, (*shape, 1)).clip(0, 255)
    assert detector(grey.repeat(3, 2).astype(np.uint8), min_score=0.2) == []


@pytest.mark.parametrize("tile", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 4000), (640, 480)])
def test_blank_picture_gives_nothing(detector, size, tile):
    assert detector(Image.new("RGB", size), tile=tile) == []


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"min_score": 50}, "from 0 to 1"),
        ({"labels": ["bus"]}, "pedestrian, car"),
        ({"size": 10**6}, "size must be"),
        ({"size": (640, 480)}, "one whole number"),
        ({"max_detections": 0}, "at least 1"),
        ({"proposals": [(1, 2, 3)]}, "four finite"),
        ({"proposals": [(50, 50, 10, 10)]}, "corners, not a size"),
        ({"proposals": [], "tile": True}, "not both"),
    ],
)
def test_bad_option_is_named(detector, option, cause):
    with pytest.raises(InputError, match=cause):
        detector(SAMPLE, **option)


def test_head_tightens_loose_boxes_and_rejects_background(detector):
    loose = [(x1 - 7, y1 - 16, x2 + 4, y2 + 12) for x1, y1, x2, y2 in CLEAR_PEOPLE]
    background = [(50, 400, 120, 560), (300, 10, 560, 100), (500, 200, 540, 290)]
    found = boxes(detector(SAMPLE, proposals=loose + background), "pedestrian")
    assert len(found) == len(loose)
    assert (overlaps(CLEAR_PEOPLE, found) > overlaps(CLEAR_PEOPLE, loose) + 0.05).all()


@pytest.mark.parametrize("proposals", [[], [(900, 900, 950, 950)], [(1e200, 0, 1e300, 9)]])
def test_no_usable_proposal_gives_nothing(detector, proposals):
    assert detector(SAMPLE, proposals=proposals, min_score=0) == []


def test_tiles_find_what_is_small_and_a_seam_gives_one_box(detector):
    frame = Image.new("RGB", (2560, 1440), "grey")
    seam = round(plan_views(frame.size, 640, 48)[1].window[2])
    left = seam - 648  # The first clear person now stands across a tile's edge.
    frame.paste(street(), (left, 0))
    wanted = [(x1 + left, y1, x2 + left, y2) for x1, y1, x2, y2 in CLEAR_PEOPLE]
    # Near the default threshold, this pair also gets a weak box around both.
    found = boxes(detector(frame, tile=True, min_score=0.6), "pedestrian")
    assert overlaps(wanted, found).min() > 0.7
    assert (overlaps(found, wanted) > 0.2).sum() == len(wanted)
    assert len(found) > len(boxes(detector(frame, min_score=0.6), "pedestrian"))


def test_a_crowd_is_cut_with_a_warning_and_an_exhaustive_search_misses_none(detector):
    cell, crowd = street().crop((620, 240, 672, 360)).resize((40, 80)), Image.new("RGB", (640, 640))
    places = [(x, y) for x in range(0, 640, 40) for y in range(0, 640, 80)]
    for place in places:
        crowd.paste(cell, place)
    capped = detector(crowd, min_score=0.2)
    assert len(capped) <= 100 < len(places)
    assert "raise max_detections" in capped.warnings[0]

    found = detector.search(read_picture(crowd), SearchOptions(0.2, exhaustive=True))
    wanted = [(x + 7, y + 8, x + 35, y + 75) for x, y in places]
    assert overlaps(wanted, boxes(found)).min() > 0.5
    assert not found.warnings
