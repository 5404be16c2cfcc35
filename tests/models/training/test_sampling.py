from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from models.datasets import Dataset
from models.training.crops import Crops
from models.training.sampling import NearSampler, Sampler, draw_scale
from tests.pictures import SAMPLE, labelled

CLASSES = ("car", "pedestrian")
CAR, PERSON = 0, 1


def sampler_of(photos):
    return Sampler(Dataset(photos, CLASSES))


def square(side, label=PERSON, ignored=False):
    return (0, 0, side, side), label, ignored


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_cars_and_small_objects_are_drawn_more_often(rng):
    sampler = sampler_of(
        [
            labelled(square(200)),
            labelled(*[square(30, ignored=True)] * 9),
            labelled(square(200, CAR)),
            labelled(*[square(30)] * 9),
        ]
    )
    drawn = Counter(sampler.draw(rng) for _ in range(10_000))
    assert [drawn[i] / drawn[0] for i in range(4)] == pytest.approx([1, 1, 2.5, 3], rel=0.1)


def test_a_lone_photo_is_always_drawn(rng):
    assert sampler_of([labelled()]).draw(rng) == 0


def test_an_ignored_box_is_never_the_subject(rng):
    crowd, draw_subject = square(50, ignored=True), sampler_of([labelled()]).draw_subject
    assert {draw_subject(labelled(crowd, square(50)), rng) for _ in range(50)} == {None, 1}
    assert {draw_subject(labelled(crowd), rng) for _ in range(50)} == {None}


@pytest.mark.parametrize("shrink", [1, 4])
@pytest.mark.parametrize(("side", "least", "most"), [(200, 60, 140), (40, 20, 28.2), (10, 8.5, 12)])
def test_zoom_keeps_a_small_subject_legible(rng, shrink, side, least, most):
    photo = labelled(square(side * shrink), size_wh=(640 * shrink, 480 * shrink))
    sides = [side * shrink * draw_scale(photo, 0, (0.3, 0.7), rng) for _ in range(300)]
    assert (min(sides), max(sides)) == pytest.approx((least, most), rel=0.02)


def test_crops_hold_their_subject_near_its_size(monkeypatch):
    monkeypatch.setattr("models.training.sampling.CENTRED_SHARE", 1)
    photo = replace(labelled(((400, 300, 412, 312), CAR, False), size_wh=(768, 576)), path=SAMPLE)
    truth = Crops(Dataset([photo], CLASSES), 192, [0], 2**30)[0, 0, 16].truth
    assert set(truth.crops.bincount(minlength=16).tolist()) == {1, 4}
    assert (truth.boxes[:, 2:] - truth.boxes[:, :2] > 7.5).all()


def test_the_near_sampler_seeks_large_objects(rng):
    photos = [
        labelled(square(30), square(200)),
        labelled(*[square(200)] * 4),
        labelled(*[square(30)] * 9, square(300, ignored=True)),
        # Its object would be large only if the photo were enlarged to a blur.
        labelled(square(40), size_wh=(100, 100)),
    ]
    sampler = NearSampler(Dataset(photos, CLASSES))
    drawn = Counter(sampler.draw(rng) for _ in range(10_000))
    assert [drawn[i] / drawn[0] for i in range(4)] == pytest.approx([1, 2, 0, 0], abs=0.1)
    assert {sampler.draw_subject(photos[0], rng) for _ in range(50)} == {None, 1}


def test_the_near_sampler_prefers_cars(rng):
    sampler = NearSampler(Dataset([labelled(square(200)), labelled(square(200, CAR))], CLASSES))
    drawn = Counter(sampler.draw(rng) for _ in range(10_000))
    assert drawn[1] / drawn[0] == pytest.approx(1.57, abs=0.1)


def test_a_set_without_large_objects_is_drawn_evenly(rng):
    sampler = NearSampler(Dataset([labelled(square(30)), labelled(square(9, CAR))], CLASSES))
    assert np.mean([sampler.draw(rng) for _ in range(1000)]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "empty", "share"),
    [(Sampler, 1, 0.05), (Sampler, 19, 0.1), (NearSampler, 1, 0.05), (NearSampler, 19, 0.25)],
)
@pytest.mark.parametrize("side", [30, 200])
def test_empty_photos_get_their_share_up_to_a_limit(rng, kind, empty, share, side):
    photos = [labelled()] * empty + [labelled(square(side, CAR))] * (20 - empty)
    sampler = kind(Dataset(photos, CLASSES))
    drawn = np.array([sampler.draw(rng) for _ in range(10_000)])
    assert np.mean(drawn < empty) == pytest.approx(share, rel=0.15)


def test_crowds_do_not_push_large_objects_out_of_the_crops():
    far, near = labelled(*[square(30)] * 9), labelled(((200, 100, 440, 340), PERSON, False))
    photos = [replace(photo, path=SAMPLE, size_wh=(768, 576)) for photo in [*[far] * 9, near]]
    truth = Crops(Dataset(photos, CLASSES), 320, [0], 2**30)[0, 0, 200].truth
    large = truth.crops[(truth.boxes[:, 2:] - truth.boxes[:, :2] > 100).any(1)]
    assert len(large.unique()) / 200 == pytest.approx(0.3, abs=0.1)
