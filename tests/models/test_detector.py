import logging
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from models.engine import Frame
from PIL import Image
from torch.testing import assert_close

from models import Detector, InputError
from models.pictures.sources import read_picture
from models.pictures.views import plan_views
from tests.pictures import CAR, JPEG, PEOPLE, SAMPLE, oriented, overlaps, street

CLEAR_PEOPLE = PEOPLE[3:]


def boxes(detections, label=None):
    return [each.box for each in detections if label in (None, each.label)]


def assert_alike(detections, expected):
    """Scores near the threshold may fall either way, so `detections` come from a lower one."""
    assert expected
    assert overlaps(boxes(expected), boxes(detections)).min() > 0.85


@pytest.fixture(scope="module")
def plain():
    return Detector.load(device="cpu", runtime="torch")


def test_finds_the_people_and_the_car(sample_detections):
    assert (overlaps(PEOPLE, boxes(sample_detections, "pedestrian")) >= 0.5).sum() >= 3
    assert overlaps([CAR], boxes(sample_detections, "car")) >= 0.5
    assert len(sample_detections) <= 8


def test_boxes_are_ranked_and_inside_the_picture(detector):
    found = detector(street().crop((640, 60, 760, 330)), min_score=0)
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert found
    assert all(0 <= x1 < x2 <= 120 and 0 <= y1 < y2 <= 270 for x1, y1, x2, y2 in boxes(found))


def test_path_bytes_and_pillow_agree(detector, sample_detections):
    sources = [str(SAMPLE), JPEG, street(), oriented(street(), 6, "PNG")] * 2
    with ThreadPoolExecutor(4) as executor:
        for found in executor.map(lambda source: detector(source, min_score=0.1), sources):
            assert_alike(found, sample_detections)


def test_options_filter(detector, sample_detections):
    assert detector(SAMPLE, labels="car") == [d for d in sample_detections if d.label == "car"]
    assert detector(SAMPLE, max_detections=2) == sample_detections[:2]
    assert detector(SAMPLE, min_score=sample_detections[1].score) == sample_detections[:2]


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


def test_tuned_path_agrees_with_pytorch(detector, plain):
    assert (detector.runtime, plain.runtime) == ("openvino", "torch")
    for size in (640, 800):
        assert_alike(detector(SAMPLE, size=size, min_score=0.1), plain(SAMPLE, size=size))


def test_second_load_reads_the_cache_and_reports_no_usage(sample_detections, monkeypatch):
    monkeypatch.delattr("openvino.convert_model")
    second = Detector.load(device="cpu")
    monkeypatch.setattr("openvino.Core.compile_model", None)
    assert second(SAMPLE) == sample_detections
    assert sys.modules["openvino_telemetry"] is None


def test_pytorch_serves_without_openvino_and_says_so(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "models.runtime", None)
    with caplog.at_level(logging.WARNING):
        assert Detector.load(device="cpu").runtime == "torch"
    assert "plain PyTorch serves" in caplog.text


@pytest.mark.parametrize("name", ["detector", "plain"])
def test_batch_equals_its_frames_alone(name, request):
    engine, (view,) = request.getfixturevalue(name).engine, plan_views((768, 576), 320)
    pixels = view.render(read_picture(SAMPLE))
    frames = [
        Frame(pixels, view.size_wh),
        Frame(torch.zeros_like(pixels), view.size_wh),
        Frame(pixels.flip(1), view.size_wh, torch.tensor([[30.0, 100, 60, 150]])),
    ]
    for frame, found in zip(frames, engine(frames), strict=True):
        assert_close(found.refined, engine([frame])[0].refined, atol=0.1, rtol=0.01)
