import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from models import Detector, InputError
from tests.pictures import CAR, PEOPLE, SAMPLE, boxes, overlaps, street

SIDE = 128
TINY = {
    "encoder_in_channels": [16, 16, 16],
    "decoder_in_channels": [32, 32, 32],
    "num_queries": 20,
    "decoder_layers": 2,
    **dict.fromkeys(["d_model", "encoder_hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"], 32),
}


def save_tiny(folder, kind, names):
    """Save a random model, and return it with its processor."""
    stages = {"hidden_sizes": [16] * 4, "depths": [1] * 4, "out_indices": [2, 3, 4]}
    if kind == "DFine":
        widths = {f"stage_{each}_channels": [16] * 4 for each in ("in", "mid", "out")}
        trunk = transformers.HGNetV2Config(stem_channels=[3, 16, 16], **widths, **stages)
    else:
        trunk = transformers.RTDetrResNetConfig(embedding_size=16, **stages)
    labels = dict(enumerate(names))
    config = getattr(transformers, f"{kind}Config")(backbone_config=trunk, id2label=labels, **TINY)
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}ForObjectDetection")(config).eval()
    processor = transformers.RTDetrImageProcessor(size={"height": SIDE, "width": SIDE})
    for part in (model, processor):
        part.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("kind", ["DFine", "RTDetr"])
def test_folder_gives_what_transformers_gives(tmp_path, kind):
    model, processor = save_tiny(tmp_path, kind, ["car", "dog", "Person"])
    picture = street().resize((SIDE, SIDE))
    with torch.no_grad():
        outputs = model(**processor(picture, return_tensors="pt"))
    (stock,) = processor.post_process_object_detection(outputs, 0, [(SIDE, SIDE)])
    best = int((stock["labels"] != 1).nonzero()[0])

    detector = Detector.load(tmp_path, device="cpu")
    found = detector(picture, min_score=0, size=SIDE)
    assert detector.classes == ("pedestrian", "car")
    assert found[0].score == pytest.approx(float(stock["scores"][best]), abs=1e-4)
    label = {0: "car", 2: "pedestrian"}[int(stock["labels"][best])]
    assert overlaps([stock["boxes"][best].clip(0, SIDE).tolist()], boxes(found, label)) > 0.8


def test_model_without_our_classes_keeps_its_own(tmp_path):
    save_tiny(tmp_path, "RTDetr", ["cone", "bollard"])
    detector = Detector.load(tmp_path)
    assert detector.classes == ("cone", "bollard")
    with pytest.raises(InputError, match="no head"):
        detector(SAMPLE, proposals=[(0, 0, 9, 9)])


@pytest.mark.usefixtures("detr_folder")
def test_detr_by_its_hub_name(capsys):
    detector = Detector.load("facebook/detr-resnet-50", device="cpu")
    found = detector(np.array(street()))
    assert overlaps(PEOPLE[3:], boxes(found, "pedestrian")).min() > 0.7
    assert overlaps([CAR], boxes(found, "car")) > 0.5
    assert detector(Image.new("RGB", (64, 48)), size=64) == []
    assert capsys.readouterr().err == ""


def test_pickled_weights_are_refused(tmp_path):
    model, _ = save_tiny(tmp_path, "RTDetr", ["car"])
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="in safetensors"):
        Detector.load(tmp_path)


def test_a_models_own_code_never_runs(tmp_path):
    code = {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": code}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="custom code"):
        Detector.load(tmp_path)
    assert not (tmp_path / "ran").exists()
