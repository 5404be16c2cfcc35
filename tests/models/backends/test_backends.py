import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from models import Detector, InputError
from models.backends import Frame, Quota
from models.backends.compiled import RECENT, ImageGraph
from models.backends.openvino import ROWS_STEP, select
from models.backends.reductions import reduce_bins
from models.backends.runtime import ov
from models.checkpoint import Checkpoint
from models.geometry import cell_grid
from models.pictures.sources import read_picture
from models.pictures.views import plan_views
from pooling.arrays import pool_boxes
from tests.pictures import SAMPLE, assert_alike

ABSENT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from app.cli import main
main(sys.argv[2:])
"""


def without(packages, *arguments):
    command = [sys.executable, "-c", ABSENT, packages, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("size", [640, 800], ids=["compiled for the shape", "for any shape"])
def test_int8_agrees_with_pytorch(detector, plain, size):
    assert (detector.runtime, plain.runtime) == ("openvino", "torch")
    found = (each(SAMPLE, size=size, min_score=0.1) for each in (detector, plain))
    assert_alike(*found, 0.7, overlap=0.8, slack=0.15)


def test_serves_when_held_to_avx2(monkeypatch, sample_detections):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    held = without("torch", "detect", SAMPLE)
    assert held.returncode == 0, held.stderr
    best = json.loads(held.stdout)["detections"][0]
    assert best["score"] == pytest.approx(sample_detections[0].score, abs=0.05)


def test_floating_point_serves_where_int8_is_slower(plain, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    on_arm = Detector.load(device="cpu")
    found = (each(SAMPLE, min_score=0.1) for each in (on_arm, plain))
    assert_alike(*found, 0.7, overlap=0.8, slack=0.15)
    nodes = on_arm.backend._features._compile((480, 640), 1).get_runtime_model().get_ops()
    kinds = [each.get_rt_info() for each in nodes]
    assert {k["runtimePrecision"].value for k in kinds if k["layerType"] == "Convolution"} == {
        "f32"
    }


def test_second_load_reads_the_cache_and_reports_no_usage(sample_detections, monkeypatch):
    second = Detector.load(device="cpu")
    monkeypatch.setattr(ov.Core, "compile_model", None)
    assert second(SAMPLE) == sample_detections
    assert sys.modules["openvino_telemetry"] is None


def test_memory_goes_to_several_streams_or_to_several_shapes(monkeypatch):
    monkeypatch.setattr(ImageGraph, "_compile", lambda *_: MagicMock())
    graph = ImageGraph(Checkpoint.load("small").export, "features", "CPU", threads=2)
    wide, square = (384, 640), (640, 640)

    def kept_after(*shapes):
        with ExitStack() as running:
            for shape in shapes:
                running.enter_context(graph.run(np.zeros((1, *shape, 3), np.uint8)))
        return set(graph._models)

    assert kept_after(wide) == {(wide, 1)}
    assert kept_after(wide, wide) == {(wide, 1), (wide, 2)}
    assert kept_after(square, wide, wide) == {(wide, 1), (square, 1)}
    assert kept_after(*[square] * (RECENT - 1)) == {(wide, 1), (square, 1)}
    assert kept_after(square, square) == {(square, 1), (square, 2)}
    assert kept_after((800, 800), (960, 800)) == {(square, 1), (None, 1)}


def test_boxes_do_not_depend_on_how_many_there_are(detector):
    pixels = np.asarray(Image.open(SAMPLE).resize((640, 480)))
    boxes = np.float32([[9 * i, 200, 9 * i + 60, 350] for i in range(ROWS_STEP + 1)])
    counts = 0, 1, ROWS_STEP, len(boxes)
    found = detector.backend([Frame(pixels, (640, 480), Quota(0, 0), boxes[:n]) for n in counts])
    for each, count in zip(found, counts, strict=True):
        assert len(each.boxes) == len(each.logits) == count
        assert_allclose(each.boxes, found[-1].boxes[:count], atol=1e-3)
        assert_allclose(each.logits, found[-1].logits[:count], atol=1e-3)


@pytest.mark.parametrize("quota", [Quota(), Quota(5, 0), Quota(0), Quota(10**6, -1), Quota(9, 99)])
def test_arrays_give_the_proposals_that_tensors_do(quota):
    import torch

    from models.network import proposer

    shapes, size = [(24, 32), (12, 16), (6, 8)], (250, 170)
    cells = cell_grid(np, shapes)
    dense = np.random.default_rng(0).normal(size=(len(cells), 6)).astype(np.float32)
    dense[:, 2:] = 1 + dense[:, 2:] / 4
    bounds = proposer.Bounds.of(size, quota, torch.device("cpu"))
    wanted = proposer.select(torch.tensor(dense), cell_grid(torch, shapes), bounds)
    boxes, logits = select(dense, cells, Frame(None, size, quota))
    assert_allclose(boxes, wanted.boxes, atol=1e-3)
    assert_allclose(logits, wanted.logits)


@pytest.mark.parametrize("name", ["detector", "plain"])
def test_batch_equals_its_frames_alone(name, request):
    backend, (view,) = request.getfixturevalue(name).backend, plan_views((768, 576), 320)
    pixels, given = view.render(read_picture(SAMPLE)), np.array([[30, 100, 60, 150]], np.float32)
    frames = [
        Frame(pixels, view.size_wh),
        Frame(np.full_like(pixels, 128), view.size_wh),
        Frame(pixels[:, ::-1].copy(), view.size_wh, Quota(most=0), given),
    ]
    together = backend(frames)
    assert [min(len(each.boxes), 2) for each in together] == [2, 0, 1]
    for frame, found in zip(frames, together, strict=True):
        (alone,) = backend([frame])
        assert_allclose(np.hstack(found[:2]), np.hstack(alone[:2]), atol=0.05)


@pytest.mark.parametrize("name", ["max", "avg", "mixed", "lp", "stochastic"])
def test_each_reduction_serves_as_it_trained(name):
    import torch

    from pooling import roi_pool

    rng = np.random.default_rng(0)
    features = rng.random((1, 9, 11, 16), np.float32).clip(0.3) - np.float32(0.3)
    rois = np.array([[0, 1, 1, 8, 6], [0, 4, 0, 5, 8]], np.float32)

    def pool(maps, mean=False):
        choice = np.zeros(2, np.int64)
        return pool_boxes(maps, rois=rois, choice=choice, scales=[1], grids=[(3, 3)], mean=mean)

    served = reduce_bins(name, [features], pool, lambda maps: pool(maps, True))
    maps = torch.tensor(features).permute(0, 3, 1, 2)
    trained = roi_pool(maps, torch.tensor(rois), 3, reduction=name, training=False)
    assert_allclose(served, trained.flatten(2).mT, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "NPU.7"}, "OpenVINO sees CPU"),
        ({"device": "GPU.7"}, "OpenVINO sees CPU"),
        ({"device": "cuda:99"}, "cuda:99"),
        ({"device": "cuda", "runtime": "openvino"}, "runs on cpu, GPU or NPU"),
        ({"runtime": "onnx"}, "choose from auto, openvino, torch"),
    ],
)
def test_absent_device_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Detector.load(**options)


def test_pytorch_serves_without_openvino_and_says_so(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "openvino", None)
    assert Detector.load(device="cpu").runtime == "torch"
    assert "plain PyTorch serves" in caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        ["detect", SAMPLE, "--model", "large"],
        ["detect", SAMPLE, "--model", "BARE"],
        ["detect", SAMPLE, "--model", "some/detector"],
        ["detect", SAMPLE, "--runtime", "torch"],
        ["export", "--out", "OUT"],
        ["train", SAMPLE, "--out", "OUT"],
    ],
    ids=["large", "not exported", "Transformers", "torch runtime", "export", "train"],
)
def test_what_needs_pytorch_says_in_one_line_what_to_install(tmp_path, arguments):
    paths = {"BARE": tmp_path / "bare.safetensors", "OUT": tmp_path / "out.safetensors"}
    replace(Checkpoint.load("small"), export=None).save(paths["BARE"])
    extra = "torch torchvision timm transformers huggingface_hub onnx"
    done = without(extra, *(paths.get(each, each) for each in arguments))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "pip install '.[torch]'" in line
