import csv
import subprocess
import sys
from argparse import ArgumentParser
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from models import Detector, InputError
from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.evaluation import evaluate
from models.training import loop
from models.training.options import TrainingOptions, add_arguments
from models.training.start import first_network


def test_model_learns_a_new_class_and_serves_it_without_pytorch(options, tmp_path):
    mapping = {"car": "blue block"}
    loop.train(replace(options, mapping=mapping, steps=80, batch=8, crop=96, rate=0.01))
    detector = Detector.load(options.out, device="cpu", runtime="torch")
    report = evaluate(detector, read_dataset(options.data, mapping=mapping))
    assert detector.classes == tuple(report.classes) == ("pedestrian", "blue block")
    assert min(figures["AP50"] for figures in report.classes.values()) > 60
    assert "trained on 6 of these photos" in str(report)
    assert "pyramid.lateral.0" in Checkpoint.load(options.out).ranges

    with (tmp_path / "out.csv").open() as file:
        losses = [float(row["proposal box loss"]) for row in csv.DictReader(file)]
    assert np.mean(losses[-10:]) < np.mean(losses[:10])
    assert Image.open(tmp_path / "out.png").width > 400

    program = """
import sys
sys.modules["torch"] = None
from models import Detector
print(*set(Detector.load(sys.argv[1], device="cpu")(sys.argv[2], min_score=0.3).labels))
"""
    command = [sys.executable, "-c", program, options.out, options.data.with_name("0.png")]
    assert b"blue block" in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


@pytest.mark.usefixtures("_no_export")
def test_learnt_rows_follow_their_class(options):
    mapping = {"person": "car", "car": "cone"}
    loop.train(replace(options, start="small", mapping=mapping, steps=1, rate=1e-9))
    before, after = Checkpoint.load("small"), Checkpoint.load(options.out)
    name = "proposer.towers.0.2.weight"
    assert after.spec.classes == ("car", "cone")
    assert np.array_equal(after.weights[name][0], before.weights[name][1])


@pytest.mark.usefixtures("_no_export")
@pytest.mark.parametrize("frozen", [False, True])
def test_trunk_learns_unless_it_is_frozen(options, frozen):
    loop.train(replace(options, freeze_trunk=frozen, rate=0.01))
    before, after = (Checkpoint.load(each).weights for each in (options.start, options.out))
    assert before.keys() == after.keys()
    changed = {k.partition(".")[0] for k in before if not np.array_equal(before[k], after[k])}
    assert changed == {"pyramid", "proposer", "head"} | (set() if frozen else {"trunk"})


@pytest.mark.usefixtures("_no_export")
@pytest.mark.parametrize("pooling", ["avg", "mixed", "lp", "stochastic"])
def test_head_takes_its_reduction_and_levels_from_the_options(options, pooling):
    loop.train(replace(options, steps=1, pooling=pooling, levels=(3, 1)))
    config = Checkpoint.load(options.out).spec.config
    assert (config.pooling, config.levels) == (pooling, (3, 1))


def test_runs_by_the_minute_on_a_bare_machine_and_says_what_it_left_out(options, other_shapes):
    program = """
import runpy, sys
absent = "fastapi pydantic pycocotools openvino nncf matplotlib av"
sys.modules |= dict.fromkeys(absent.split())
runpy.run_module("models.training", run_name="__main__")
"""
    arguments = [options.data, "--from", options.start, "--out", options.out, "--val", other_shapes]
    arguments += ["--minutes", "0.002", "--crop", "64", "--batch", "2"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE)
    assert done.returncode == 0, done.stderr
    for package in ("pycocotools", "OpenVINO", "matplotlib"):
        assert f"{package} is not installed".encode() in done.stderr
    trained = Checkpoint.load(options.out)
    assert trained.spec.crops_seen > 0
    assert trained.ranges


@pytest.mark.parametrize(
    "bad",
    [
        "--steps=0",
        "--minutes=nan",
        "--crop=100",
        "--levels=6,0",
        "--cache-gb=nan",
        "--map=a",
        "--channels=20",
    ],
)
def test_bad_option_is_named(bad):
    add_arguments(parser := ArgumentParser())
    with pytest.raises(InputError, match=bad.partition("=")[0]):
        TrainingOptions.of(vars(parser.parse_args(["data.json", bad])))


def test_channels_widen_a_new_network_and_are_refused_for_a_trained_one(options, monkeypatch):
    monkeypatch.setattr("models.training.start.Network", lambda spec, *_: spec)
    spec = first_network(
        None, read_dataset(options.data), replace(options, start=None, channels=96)
    )
    assert spec.config.channels == 96
    with pytest.raises(InputError, match="cannot go with --from"):
        replace(options, channels=96)


def test_fine_tuning_large_keeps_detrs_ranges_and_stores_no_detr(options, detr_folder, monkeypatch):
    monkeypatch.setattr("models.training.frozen.find_spec", lambda _: None)  # Spares a tracing.
    monkeypatch.setattr("models.training.calibrate.BATCHES", 1)
    loop.train(replace(options, start="large", detr=detr_folder, steps=2))
    before, after = Checkpoint.load("large"), Checkpoint.load(options.out)
    assert before.weights.keys() == after.weights.keys()
    assert before.ranges.keys() == after.ranges.keys()
    for name, span in before.ranges.items():
        assert np.array_equal(span, after.ranges[name]) == name.startswith("trunk."), name
    name = "head.layers.predict.weight"
    assert not np.array_equal(before.weights[name], after.weights[name])
