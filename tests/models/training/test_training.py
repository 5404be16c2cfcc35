import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from models import Detector, InputError
from models.checkpoint import PRESETS, Checkpoint
from models.datasets import read_dataset
from models.evaluation import evaluate
from models.network import Network
from models.spec import NetworkConfig
from models.training import loop
from models.training.crops import Crops
from models.training.options import TrainingOptions, parse


@pytest.fixture
def options(shapes, tmp_path):
    torch.manual_seed(0)
    tiny = Network(NetworkConfig("mobilenetv3_small_050", channels=16, hidden=32))
    Checkpoint(tiny).save(tmp_path / "tiny.safetensors")
    start, out = str(tmp_path / "tiny.safetensors"), tmp_path / "out.safetensors"
    return TrainingOptions(shapes, out, start=start, steps=4, batch=4, crop=96, device="cpu")


def mean_ap50(model, data, runtime="torch"):
    report = evaluate(Detector.load(model, device="cpu", runtime=runtime), read_dataset(data))
    return sum(figures["AP50"] for figures in report.classes.values()) / 2


def test_tiny_model_learns_generated_shapes(options):
    loop.train(replace(options, steps=150, batch=8, rate=0.01, device="auto"))
    assert mean_ap50(options.start, options.data) < 5
    assert mean_ap50(options.out, options.data) > 70
    assert "trunk.pyramid.lateral.0" in Checkpoint.load(options.out).ranges
    assert mean_ap50(options.out, options.data, "auto") > 70


def test_interrupted_run_resumes_to_the_same_weights(options, monkeypatch, tmp_path):
    def failing(run, *rest):
        if run.progress.steps == 2:
            raise KeyboardInterrupt
        step(run, *rest)

    step = loop._step
    loop.train(replace(options, out=tmp_path / "whole.safetensors"))
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_SECONDS", 0)
        patch.setattr(loop, "_step", failing)
        with pytest.raises(KeyboardInterrupt):
            loop.train(options)
    assert Checkpoint.load(options.out).crops_seen == 8
    with pytest.raises(InputError, match="add --resume"):
        loop.train(options)
    with pytest.raises(InputError, match="had --steps 4, --pooling unset"):
        loop.train(replace(options, resume=True, steps=1, pooling="lp"))
    loop.train(replace(options, resume=True))
    assert_close(load_file(options.out), load_file(tmp_path / "whole.safetensors"), atol=0, rtol=0)
    with pytest.raises(InputError, match="nothing to resume"):
        loop.train(replace(options, resume=True))


@pytest.mark.parametrize("pooling", ["avg", "mixed", "lp", "stochastic"])
def test_head_takes_its_reduction_and_levels_from_the_options(options, pooling):
    loop.train(replace(options, steps=1, pooling=pooling, levels=(2, 1)))
    pool = Checkpoint.load(options.out).network.head.pool
    assert (pool.reduction, pool.levels) == (pooling, (2, 1))


def test_runs_by_the_minute_without_the_services_dependencies(options):
    program = """
import runpy, sys
sys.modules |= dict.fromkeys(["fastapi", "pydantic", "pycocotools", "openvino", "av"])
runpy.run_module("models.training", run_name="__main__")
"""
    arguments = [options.data, "--from", "small", "--out", options.out, "--minutes", "0.01"]
    subprocess.run([sys.executable, "-c", program, *arguments, "--crop", "64"], check=True)
    assert Checkpoint.load(options.out).crops_seen > Checkpoint.load("small").crops_seen


@pytest.mark.parametrize("bad", ["--steps=0", "--minutes=nan", "--crop=100", "--levels=6,0"])
def test_bad_option_is_named(bad):
    with pytest.raises(InputError, match=bad.partition("=")[0]):
        parse(["data.json", bad], "train")


def test_cached_photos_give_the_same_crops(shapes):
    cached, uncached = (Crops(read_dataset(shapes).photos, 96, [0], room) for room in (2**30, 0))
    for _ in range(2):
        assert torch.equal(cached[0, 0, 8].pixels, uncached[0, 0, 8].pixels)


def test_crops_for_detr_have_no_padding(shapes, monkeypatch):
    monkeypatch.setattr("models.training.crops.distort", lambda each, _: each.point(lambda _: 0))
    assert not Crops(read_dataset(shapes).photos, 416, [0], 2**30, as_served=True)[
        0, 0, 24
    ].pixels.any()


@pytest.mark.parametrize("as_served", [False, True])
def test_boxes_follow_their_objects_into_the_crops(shapes, monkeypatch, as_served):
    monkeypatch.setattr("models.training.crops.distort", lambda picture, _: picture)
    crops, checked = Crops(read_dataset(shapes).photos, 96, [0], 2**30, as_served), 0
    for step in range(8):
        batch = crops[step, 0, 8]
        for pixels, truth in zip(batch.pixels, batch.truths, strict=True):
            for box, label in zip(truth.boxes.round().int().tolist(), truth.labels, strict=True):
                inside = pixels[box[1] + 2 : max(box[3] - 2, 0), box[0] + 2 : max(box[2] - 2, 0)]
                assert (inside[..., 2 * label] > 240).all()
                checked += inside.numel() > 0
    assert checked > 50


def test_fine_tuning_large_keeps_detrs_ranges_and_stores_no_detr(options, detr_folder):
    loop.train(replace(options, start="large", detr=detr_folder, steps=2))
    before, after = load_file(PRESETS["large"]), load_file(options.out)
    assert before.keys() == after.keys()
    for name in (name for name in before if name.startswith("range.")):
        assert torch.equal(before[name], after[name]) == name.startswith("range.stock."), name
    assert not torch.equal(*(each["head.layers.predict.weight"] for each in (before, after)))
