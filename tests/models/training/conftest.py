import json
from dataclasses import replace

import pytest
import torch
from PIL import Image

from models.checkpoint import Checkpoint
from models.network import Network
from models.spec import ModelSpec
from models.training import loop
from models.training.options import TrainingOptions


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """An untrained narrow network on the trunk of `small`."""
    torch.manual_seed(0)
    small = Checkpoint.load("small")
    config = replace(small.spec.config, channels=16, context=0, hidden=32, levels=(2, 1))
    network, weights = Network(ModelSpec(config)), small.weights
    network.load_weights({k: v for k, v in weights.items() if k.startswith("trunk.")})
    path = tmp_path_factory.mktemp("tiny") / "tiny.safetensors"
    Checkpoint(network.spec, network.weights()).save(path)
    return path


@pytest.fixture(scope="session")
def other_shapes(shapes, tmp_path_factory):
    """Three of the photos of `shapes`, each with one pixel changed."""
    folder, document = tmp_path_factory.mktemp("other"), json.loads(shapes.read_text())
    document["images"] = document["images"][:3]
    document["annotations"] = [each for each in document["annotations"] if each["image_id"] < 3]
    for entry in document["images"]:
        image = Image.open(shapes.with_name(entry["file_name"]))
        image.putpixel((639, 127), (0, 0, 0))
        image.save(folder / entry["file_name"])
    (folder / "other.json").write_text(json.dumps(document))
    return folder / "other.json"


@pytest.fixture
def options(shapes, tiny, tmp_path):
    out = tmp_path / "out.safetensors"
    return TrainingOptions(shapes, out, start=str(tiny), steps=3, batch=2, crop=64, device="cpu")


@pytest.fixture
def _no_export(monkeypatch):
    monkeypatch.setattr(loop, "calibrate", lambda *_: {})
    monkeypatch.setattr(loop, "with_export", lambda checkpoint: checkpoint)
    monkeypatch.setattr(loop, "write_plot", lambda *_: None)
