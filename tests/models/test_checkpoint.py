import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.testing import assert_close

from models import Detector
from models.checkpoint import PRESETS, Checkpoint
from models.errors import CheckpointError
from models.files import replacing
from tests.pictures import PEOPLE, SAMPLE, overlaps


def rewritten(path, tensors=None, **changes):
    with safe_open(PRESETS["small"], "pt") as file:
        about = json.loads(file.metadata()["streetpool"]) | changes
        save_file(file.get_tensors() | (tensors or {}), path, {"streetpool": json.dumps(about)})


@pytest.mark.parametrize("name", PRESETS)
def test_shipped_weights_are_small_and_survive_a_round_trip(tmp_path, name):
    assert PRESETS[name].stat().st_size < 15e6
    first = Checkpoint.load(name)
    first.save(tmp_path / "copy.safetensors")
    second = Checkpoint.load(tmp_path / "copy.safetensors")
    assert (second.threshold, second.crops_seen) == (first.threshold, first.crops_seen)
    assert second.network.config == first.network.config
    assert_close(second.network.state_dict(), first.network.state_dict(), atol=0, rtol=0)
    assert "head.layers.first" in first.ranges
    assert_close(second.ranges, first.ranges, atol=0, rtol=0)


@pytest.mark.parametrize("name", PRESETS)
def test_version_1_opens_whole_and_serves(request, tmp_path, name):
    """It had no named ranges, and for `large` one row with the peak of each ReLU in turn."""
    current, path, relus = Checkpoint.load(name), tmp_path / "old.safetensors", {}
    with safe_open(PRESETS[name], "pt") as file:
        about = json.loads(file.metadata()["streetpool"]) | {"format_version": 1}
        weights = {k: v for k, v in file.get_tensors().items() if not k.startswith("range.")}
    if name == "large":
        request.getfixturevalue("detr_folder")
        relus = {k: current.ranges[k] for k in sorted(current.ranges) if k[:-1].endswith(".act")}
        weights["ranges"] = torch.cat([span[1] for span in relus.values()]).half()
    save_file(weights, path, {"streetpool": json.dumps(about)})

    old = Checkpoint.load(path)
    assert (old.threshold, old.crops_seen) == (current.threshold, current.crops_seen)
    assert_close(old.network.state_dict(), current.network.state_dict(), atol=0, rtol=0)
    assert_close(old.ranges, relus, atol=0, rtol=0)
    found = Detector.load(path, device="cpu")(SAMPLE)
    assert overlaps(PEOPLE[3:], [each.box for each in found]).min() > 0.7


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "give a preset"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(PRESETS["small"].read_bytes()[:-9]), "damaged"),
        (lambda path: torch.save({"a": 1}, path), "not a streetpool checkpoint"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "no 'streetpool' entry"),
        (lambda path: rewritten(path, format_version=3), "version 3.*upgrade"),
        (lambda path: rewritten(path, config={"levels": [2]}), "damaged"),
        (lambda path: rewritten(path, threshold=7), "threshold"),
        (
            lambda path: rewritten(path, config={"backbone": "hf-hub:a/b", "levels": [1]}),
            "backbone",
        ),
        (lambda path: rewritten(path, {"x": torch.tensor(torch.nan)}), "not finite"),
        (lambda path: rewritten(path, {"range.head.layers.first": torch.ones(2)}), "wrong shape"),
        (lambda path: rewritten(path, {"range.head.layers.first": torch.ones(2, 0)}), "shape"),
    ],
)
def test_bad_checkpoint_is_named(tmp_path, write, cause):
    write(tmp_path / "model")
    with pytest.raises(CheckpointError, match=cause):
        Checkpoint.load(tmp_path / "model")


def test_failed_write_leaves_the_old_file(tmp_path):
    def write():
        with replacing(tmp_path / "file") as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
