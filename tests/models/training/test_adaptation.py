from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from models import InputError
from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.training import loop
from models.training.adaptation import with_adapting_defaults
from models.training.validation import Validator

pytestmark = pytest.mark.usefixtures("_no_export")


@pytest.mark.parametrize(
    ("given", "classes", "steps", "retain"),
    [
        ({}, ["pedestrian", "car"], 500, 0.5),
        ({}, ["car"], 500, 0.5),
        ({"minutes": 9}, ["car"], None, 0.5),
        ({"steps": 7, "retain": 0}, ["car"], 7, 0),
        ({}, ["car", "bus"], None, None),
        ({"levels": (3,)}, ["car"], None, None),
        ({"pooling": "lp"}, ["car"], None, None),
        ({"start": None}, ["car"], None, None),
        ({"data_by_teacher": False}, ["car"], None, None),
    ],
)
def test_defaults_are_for_a_model_that_knows_the_task(options, given, classes, steps, retain):
    options = replace(options, **{"steps": None, "data_by_teacher": True} | given)
    start = options.start and Checkpoint.load(options.start)
    adapting = with_adapting_defaults(options, start, classes)
    assert (adapting.steps, adapting.retain) == (steps, retain)


@pytest.mark.parametrize(
    ("given", "share"), [({"retain": 0.25}, 0.25), ({"data_by_teacher": True}, 0.5)]
)
def test_result_retains_a_share_of_the_start(options, tmp_path, given, share):
    loop.train(whole := replace(options, rate=0.01))
    loop.train(mixed := replace(whole, out=tmp_path / "mixed.safetensors", **given))
    first, last, kept = (Checkpoint.load(m).weights for m in (whole.start, whole.out, mixed.out))
    for name in ("proposer.towers.0.2.weight", "pyramid.lateral.0.1.running_mean"):
        way = last[name] - first[name]
        assert np.abs(way).max() > 0.005
        assert kept[name] == pytest.approx(last[name] - share * way, rel=0.005, abs=0.0002)


@pytest.mark.parametrize("given", [{"retain": 1}, {"retain": -0.1}, {"retain": 0.5, "start": None}])
def test_senseless_share_is_refused(options, given):
    with pytest.raises(InputError, match="--retain"):
        replace(options, **given)


@pytest.mark.parametrize(
    ("by_teacher", "fitted", "kept"), [(True, 0.94, 0.5), (True, 0.3, 0.3), (False, 0.94, 0.94)]
)
def test_teachers_labels_never_raise_the_threshold(options, monkeypatch, by_teacher, fitted, kept):
    report = SimpleNamespace(classes={"car": {"AP": 90}}, fitted_threshold=fitted)
    monkeypatch.setattr("models.training.validation.evaluate", lambda *_: report)
    start = Checkpoint.load(options.start)
    start = replace(start, spec=replace(start.spec, threshold=0.5))
    options = replace(options, val_by_teacher=by_teacher)
    assert Validator(read_dataset(options.data), options, "cpu").score(start)["threshold"] == kept
