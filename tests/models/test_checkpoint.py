import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.testing import assert_close

from models.checkpoint import PRESETS, Checkpoint
from models.errors import CheckpointError
from models.files import replacing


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


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "give a preset"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(PRESETS["small"].read_bytes()[:-9]), "damaged"),
        (lambda path: torch.save({"a": 1}, path), "not a streetpool checkpoint"),
        (lambda path: save_file({"a": torch.ones(1)}, path), "no 'streetpool' entry"),
        (lambda path: rewritten(path, format_version=2), "version 2.*upgrade"),
        (lambda path: rewritten(path, config={"levels": [2]}), "damaged"),
        (lambda path: rewritten(path, threshold=7), "threshold"),
        (
            lambda path: rewritten(path, config={"backbone": "hf-hub:a/b", "levels": [1]}),
            "backbone",
        ),
        (lambda path: rewritten(path, {"x": torch.tensor(torch.nan)}), "not finite"),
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
