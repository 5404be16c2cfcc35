from pathlib import Path

import numpy as np
import pytest

from models import Box, Detection
from models.datasets import Photo
from models.evaluation.metrics import coco_scores, voc_scores

CLASSES = ("pedestrian", "car")
A, B, IGNORED, ELSEWHERE = (Box(x, 0, x + 50, 50) for x in (0, 100, 200, 300))
PHOTO = Photo(Path(), (400, 50), np.array([A, B, IGNORED]), np.ones(3, int), np.arange(3) == 2)


@pytest.mark.parametrize(
    ("boxes", "voc", "coco"),
    [
        ([], 0, 0),
        ([A, B], 1, 1),
        ([IGNORED, A, B], 1, 1),
        ([A], 6 / 11, 51 / 101),
        ([A, A, B], (6 + 5 * 2 / 3) / 11, (51 + 50 * 2 / 3) / 101),
        ([ELSEWHERE, A, B], 2 / 3, 2 / 3),
        ([A._replace(y2=36), B._replace(y2=36)], 1, 0.5),
    ],
)
def test_average_precision(boxes, voc, coco):
    results = [(PHOTO, [Detection("car", 0.9 - i / 10, box) for i, box in enumerate(boxes)])]
    assert voc_scores(results, CLASSES)["car"][0]["AP"] == pytest.approx(100 * voc)
    assert coco_scores(results, CLASSES)["car"][0]["AP"] == pytest.approx(100 * coco)


@pytest.mark.parametrize("score", [coco_scores, voc_scores])
def test_precision_recall_and_best_threshold(score):
    found = [Detection("car", *each) for each in [(0.9, A), (0.8, ELSEWHERE), (0.7, B), (0.2, A)]]
    ranking = score([(PHOTO, found)], CLASSES)["car"][1]
    assert ranking.at(0.8) == {"precision": 50, "recall": 50}
    assert ranking.best_f1_threshold() == 0.7
