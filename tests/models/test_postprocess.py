import math

import numpy as np
import pytest

from models.backends import Prediction
from models.detections import SearchOptions
from models.pictures.views import View
from models.postprocess import WEAK_CEILING, choose_quota, merge_views
from models.spec import ModelSpec, Scoring

# With this line a score is the head's own output.
SPEC = ModelSpec(scoring=Scoring(slope=1, offset=0, weak=-1.75))
HALF_SIZE = View((0, 0, 2000, 2000), (1000, 1000))


def merged(*rows, min_score=0.1, labels=SPEC.classes, **options):
    """Rows hold corners in the view, then the quality as a pedestrian and as a car."""
    table = np.array(rows, float).reshape(-1, 6)
    boxes, qualities = table[:, :4], table[:, 4:].clip(1e-9)
    logits = np.log(qualities / (1 - qualities))
    search = SearchOptions(min_score, labels, **options)
    predictions = [Prediction(boxes, logits, boxes, logits)]
    return merge_views([HALF_SIZE], predictions, (2000, 2000), SPEC, search)[0]


def grid(count, quality=0.9):
    corners = [(20 * (i % 40), 20 * (i // 40)) for i in range(count)]
    return [(x, y, x + 10, y + 10, quality, 0) for x, y in corners]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([], []),
        ([(1, 2, 30, 40, 0.8, 0)], [("pedestrian", 0.8, (2, 4, 60, 80))]),
        ([(1, 2, 30, 40, 0.09, 0)], []),
        ([(-9, 990, 30, 1040, 0, 0.8)], [("car", 0.8, (0, 1980, 60, 2000))]),
        ([(1001, 0, 1030, 40, 0.8, 0)], []),
        (
            [(0, 0, 10, 10, 0.6, 0), (0, 0, 10, 10, 0, 0.7)],
            [("car", 0.7, (0, 0, 20, 20)), ("pedestrian", 0.6, (0, 0, 20, 20))],
        ),
    ],
    ids=["none", "scaled", "weak", "clipped", "outside", "classes apart"],
)
def test_boxes_reach_the_picture(rows, expected):
    assert [(each.label, each.score, each.box) for each in merged(*rows)] == expected


def test_boxes_of_one_object_vote_even_from_under_the_threshold():
    (found,) = merged((0, 0, 100, 100, 0.8, 0), (0, 0, 80, 100, 0.5, 0), min_score=0.6)
    votes = 0.8**2, (0.8 * 0.5) ** 2
    assert found.score == 0.8
    assert found.box == (0, 0, 2 * np.average([100, 80], weights=votes), 200)


def test_partly_hidden_box_loses_score_and_can_fall_under_the_threshold():
    rows = (0, 0, 100, 100, 0.9, 0), (0, 0, 50, 100, 0.8, 0)
    softened = 0.8 * math.exp(-(0.5**2) / SPEC.scoring.softness)
    assert merged(*rows).scores == pytest.approx([0.9, softened], abs=1e-4)
    assert len(merged(*rows, min_score=softened + 0.01)) == 1


@pytest.mark.parametrize("min_score", [0, 0.1, WEAK_CEILING, WEAK_CEILING + 0.001, 0.6])
def test_proposals_that_a_threshold_spares_would_change_nothing(min_score):
    rng = np.random.default_rng(0)
    corners = 100 * rng.integers(0, 9, (200, 2)) + rng.normal(20, 3, (200, 2))
    boxes = np.hstack([corners, corners + 60])
    priors = rng.uniform(-2.4, 0, (200, 2))
    logits = priors + rng.normal(0, 1, priors.shape)

    def found(min_score):
        search = SearchOptions(min_score, SPEC.classes, max_detections=1000)
        taken = priors.max(1) > choose_quota(SPEC.scoring, search).least_logit
        assert taken.all() == (min_score <= WEAK_CEILING)
        prediction = Prediction(boxes[taken], logits[taken], boxes[taken], priors[taken])
        return merge_views([HALF_SIZE], [prediction], (2000, 2000), SPEC, search)[0]

    expected = [each for each in found(0) if each.score >= min_score]
    assert expected
    assert list(found(min_score)) == expected


def test_suppression_reaches_across_a_crowd():
    last = [(0, 0, 10, 10, 0.5, 0), (0, 0, 5, 10, 0.4, 0)]
    found = merged(*grid(265), *last, exhaustive=True)
    assert len(found) == 266
    assert found[-1].score < 0.3


def test_every_cut_is_reported():
    assert merged(*grid(100)).warnings == ()
    assert "best 100 of 101" in merged(*grid(101)).warnings[0]
    most = choose_quota(SPEC.scoring, SearchOptions()).most
    assert f"stopped at {most} proposals" in merged(*grid(1) * most).warnings[0]
    assert merged(*grid(1) * (most - 1), *grid(1, 0.05)).warnings == ()
