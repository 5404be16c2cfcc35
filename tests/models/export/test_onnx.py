import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from app.cli import main
from models import Detections, Detector
from models.checkpoint import Checkpoint
from tests.pictures import assert_alike, street

onnxruntime.disable_telemetry_events()


def exported(folder, *options):
    main(["export", "--out", str(folder / "model.onnx"), "--min-score", "0.1", *options])
    return folder / "model.onnx"


def detect(path, image):
    session = onnxruntime.InferenceSession(path)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    outputs = session.run(["boxes", "scores", "classes"], {"image": np.array(image)[None]})
    return Detections(*outputs, tuple(classes))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("onnx"))


def test_it_is_one_file_of_standard_operators(small, plain):
    model = onnx.load(small)
    onnx.checker.check_model(model)
    assert list(small.parent.iterdir()) == [small]
    assert {each.domain for each in model.opset_import} == {""}
    about = {each.key: each.value for each in model.metadata_props}
    assert about == {"classes": '["pedestrian", "car"]', "threshold": str(plain.threshold)}


@pytest.mark.parametrize("window", [(0, 0, 768, 576), (600, 0, 768, 400)], ids=["reduced", "tall"])
def test_onnx_runtime_gives_our_boxes(small, plain, window):
    image = street().crop(window)
    assert_alike(detect(small, image), plain(image, min_score=0.1), 0.3, overlap=0.95, slack=0.04)


def test_blank_picture_gives_nothing(small):
    assert detect(small, Image.new("RGB", (64, 48))).xyxy.shape == (0, 4)


def test_head_that_averages_is_exported_too(tmp_path):
    shipped, path = Checkpoint.load("small"), tmp_path / "mixed.safetensors"
    config = replace(shipped.spec.config, pooling="mixed")
    replace(shipped, spec=replace(shipped.spec, config=config)).save(path)
    expected = Detector.load(path, runtime="torch")(street(), min_score=0.1)
    found = detect(exported(tmp_path, "--model", str(path)), street())
    assert_alike(found, expected, 0.3, overlap=0.95, slack=0.04)


def test_existing_file_and_unknown_suffix_are_refused(small):
    for out, cause in ((small, "--overwrite"), (small.with_suffix(".pt"), "must end in")):
        with pytest.raises(SystemExit, match=cause):
            main(["export", "--out", str(out)])
