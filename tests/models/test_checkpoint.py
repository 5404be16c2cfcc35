import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from models import Detector
from models.checkpoint import PRESETS, Checkpoint
from models.errors import CheckpointError
from models.files import replacing
from tests.pictures import SAMPLE, overlaps

# Written by the release of format 2, with its best find in the sample photo in fp32.
STORED = Path(__file__).with_name("stored")
FORMAT_2 = {
    "small": (
        STORED / "format-2-small.safetensors",
        0.43,
        165_498,
        (0.9623, 627.2, 250.5, 665.3, 354.7),
    ),
    "large": (
        STORED / "format-2-large.safetensors",
        0.44,
        62_280,
        (0.9842, 666.8, 249.9, 700.4, 347.2),
    ),
}


def rewritten(path, tensors=None, **changes):
    with safe_open(PRESETS["small"], "np") as file:
        about = json.loads(file.metadata()["streetpool"]) | changes
        save_file(file.get_tensors() | (tensors or {}), path, {"streetpool": json.dumps(about)})


@pytest.mark.parametrize("name", PRESETS)
def test_shipped_weights_survive_a_round_trip(tmp_path, name):
    first = Checkpoint.load(name)
    first.save(tmp_path / "copy.safetensors")
    second = Checkpoint.load(tmp_path / "copy.safetensors")
    assert (second.spec, second.export) == (first.spec, first.export)
    assert "head.layers.first" in first.ranges
    assert_equal((second.weights, second.ranges), (first.weights, first.ranges))


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_opens_whole_and_finds_what_it_found(request, name):
    path, threshold, crops, (score, *box) = FORMAT_2[name]
    with safe_open(path, "np") as file:
        assert json.loads(file.metadata()["streetpool"])["format_version"] == 2
    old = Checkpoint.load(path)
    assert (old.spec.threshold, old.spec.crops_seen) == (threshold, crops)
    kept = [each.tobytes() for each in (*old.weights.values(), *old.ranges.values())]
    assert sorted(kept) == sorted(each.tobytes() for each in load_file(path).values())

    if name == "large":
        request.getfixturevalue("detr_folder")
    best = Detector.load(path, device="cpu", runtime="torch")(SAMPLE)[0]
    assert best.score == pytest.approx(score, abs=0.002)
    assert overlaps([box], [best.box]) > 0.99


def test_shipped_export_is_of_the_shipped_weights():
    assert Checkpoint.load("small").current_export()


def test_weights_too_large_for_fp16_are_kept(tmp_path):
    shipped, name = Checkpoint.load("small"), "pyramid.lateral.0.1.running_var"
    large = np.full(shipped.weights[name].shape, 1e6, np.float32)
    replace(shipped, weights=shipped.weights | {name: large}).save(tmp_path / "large")
    assert np.array_equal(Checkpoint.load(tmp_path / "large").weights[name], large)


def test_export_of_other_weights_is_neither_used_nor_saved(tmp_path):
    shipped, name = Checkpoint.load("small"), "head.layers.second.bias"
    changed = replace(shipped, weights=shipped.weights | {name: shipped.weights[name] + 1})
    assert changed.current_export() is None
    changed.save(tmp_path / "changed")
    assert Checkpoint.load(tmp_path / "changed").export is None


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "give a preset"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(PRESETS["small"].read_bytes()[:-9]), "damaged"),
        (lambda path: torch.save({"a": 1}, path), "not a streetpool checkpoint"),
        (lambda path: save_file({"a": np.ones(1)}, path), "no 'streetpool' entry"),
        (lambda path: rewritten(path, format_version=1), "version 1.*reads versions 2 to 3$"),
        (lambda path: rewritten(path, format_version=4), "version 4.*upgrade"),
        (lambda path: rewritten(path, config={"levels": [2]}), "damaged"),
        (lambda path: rewritten(path, threshold=7), "threshold"),
        (lambda path: rewritten(path, classes=["car", "car"]), "distinct"),
        (lambda path: rewritten(path, config={"trunk": "os"}), "unknown trunk"),
        (lambda path: rewritten(path, {"x": np.array([np.nan])}), "not finite"),
        (lambda path: rewritten(path, {"range.head.layers.first": np.ones(2)}), "wrong shape"),
        (lambda path: rewritten(path, {"export.refine.bin": np.ones(9, "u1")}), "has changed"),
    ],
)
def test_bad_checkpoint_is_named(tmp_path, write, cause):
    write(tmp_path / "model")
    with pytest.raises(CheckpointError, match=cause):
        Detector.load(tmp_path / "model")


def test_failed_write_leaves_the_old_file(tmp_path):
    def write():
        with replacing(tmp_path / "file") as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
