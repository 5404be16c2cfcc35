import pytest

from models import Detector
from models.checkpoint import Checkpoint
from models.network.classes import with_classes
from tests.pictures import SAMPLE, assert_alike


@pytest.mark.parametrize("classes", [("car", "pedestrian"), ("cone", "car", "bike", "pedestrian")])
def test_kept_classes_are_found_as_before_and_new_ones_nowhere(tmp_path, plain, classes):
    with_classes(Checkpoint.load("small"), classes).save(tmp_path / "model")
    found = Detector.load(tmp_path / "model", runtime="torch")(SAMPLE, min_score=0.1)
    assert found.classes == classes
    assert_alike(found, plain(SAMPLE, min_score=0.1), 0.11, overlap=0.99, slack=0.002)
