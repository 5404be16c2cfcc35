import csv
from dataclasses import replace

import pytest

from models import Detector
from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.evaluation import evaluate
from models.training import loop
from models.training.state import Progress
from models.training.validation import Validator
from tests.models.datasets.formats import write
from tests.pictures import JPEG, PEOPLE

pytestmark = pytest.mark.usefixtures("_no_export")


@pytest.fixture
def scripted(options, other_shapes, monkeypatch):
    """Train with a scoring at the start and after each step, and return the weights scored."""

    def train(*marks):
        def score(_, checkpoint):
            scored.append(replace(checkpoint, ranges={}).fingerprint())
            mark = marks[len(scored) - 1]
            return {"AP": mark, "AP car": mark, "threshold": mark / 100}

        scored = []
        monkeypatch.setattr("models.training.validation.CROPS_APART", 0)
        monkeypatch.setattr(Validator, "score", score)
        loop.train(replace(options, val=other_shapes, rate=0.01))
        return scored

    return train


def test_best_weights_are_kept_with_their_own_threshold(scripted, options, caplog):
    scored = scripted(10, 20, 40, 30)
    kept = Checkpoint.load(options.out)
    assert [each == kept.fingerprint() for each in scored] == [False, False, True, False]
    assert (kept.spec.threshold, kept.spec.crops_seen) == (0.4, 4)
    with options.out.with_suffix(".csv").open() as file:
        assert [row["AP"] for row in csv.DictReader(file)] == ["10", "20", "40", "30"]
    assert "worse" not in caplog.text


def test_fine_tune_that_ends_worse_says_so(scripted, caplog):
    scripted(50, 20, 40, 30)
    assert "ended worse than it began: AP fell from 50.0 to 40.0" in caplog.text


def test_stored_threshold_is_the_one_that_evaluate_finds(options, tmp_path):
    lines = [
        f"0 {x1 / 768} {y1 / 576} {x2 / 768} {y2 / 576} {x1 / 768} {y2 / 576}"
        for x1, y1, x2, y2 in PEOPLE[3:]
    ]
    val = write(
        tmp_path / "val", {"classes.txt": "person", "a.jpg": JPEG, "a.txt": "\n".join(lines)}
    )
    loop.train(replace(options, val=val, start="small", steps=1))
    detector = Detector.load(options.out, device="cpu", runtime="torch")
    report = evaluate(detector, read_dataset(val))
    assert detector.threshold == pytest.approx(report.best_f1_threshold, abs=0.011)
    assert detector.threshold != Checkpoint.load("small").spec.threshold
    assert report.photos_trained_on == 0


@pytest.mark.parametrize(
    ("crops", "steps"), [(100, list(range(0, 101, 10))), (1, [0, 30, 60, 90, 100])]
)
def test_scoring_is_rare_enough_to_cost_little(options, other_shapes, crops, steps):
    validator, progress = Validator(read_dataset(other_shapes), options, "cpu"), Progress()
    for progress.steps in range(101):
        progress.crops, spent = crops * progress.steps, progress.steps / 100
        if validator.is_due(progress, spent):
            progress.record({"AP": 0}, spent)
    assert [row["step"] for row in progress.scores] == steps
