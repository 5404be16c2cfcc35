import os
from pathlib import Path

import pytest

from models.datasets import Dataset, read_dataset
from models.evaluation import evaluate

DEV = Path(os.environ.get("DEV_JSON", "dev.json"))


@pytest.mark.skipif(not DEV.exists(), reason="set DEV_JSON to the dev set of the model card")
@pytest.mark.parametrize(
    ("model", "step", "pedestrian", "car"), [("detector", 1, 27, 21.5), ("large", 3, 38.5, 31.5)]
)
def test_shipped_weights_keep_their_accuracy(request, model, step, pedestrian, car):
    """On photos with a car or with nothing, to within 2 AP."""
    dev = read_dataset(DEV)
    photos = [each for each in dev.photos if 1 in each.labels or not len(each.labels)]
    report = evaluate(request.getfixturevalue(model), Dataset(photos[::step], dev.classes))
    assert report.classes["pedestrian"]["AP"] > pedestrian, str(report)
    assert report.classes["car"]["AP"] > car, str(report)
    assert report.boxes_on_empty_photos <= 5
