import os
from pathlib import Path

import pytest

from models.training.datasets import read_dataset
from models.training.evaluation import evaluate

DEV = Path(os.environ.get("DEV_JSON", "dev.json"))


@pytest.mark.skipif(not DEV.exists(), reason="set DEV_JSON to the dev set of the model card")
def test_shipped_weights_keep_their_accuracy(detector):
    photos = read_dataset(DEV)
    part = [p for i, p in enumerate(photos) if i % 4 == 0 or 1 in p.labels or not len(p.labels)]
    report = evaluate(detector, part)
    print(report)
    assert report.classes["pedestrian"]["AP"] > 28
    assert report.classes["car"]["AP"] > 16
    assert report.boxes_on_empty_photos <= 3
