"""What a GPU and several processes need. Without a GPU, fake tensors stand in for one."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

from models import Detector
from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.evaluation import evaluate
from models.network.pyramid import FeaturePyramid
from models.training import loader, loop
from models.training.crops import Crops
from models.training.distributed import Group


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_learns_generated_shapes(options):
    loop.train(replace(options, steps=150, batch=8, crop=96, rate=0.01, device="cuda"))
    report = evaluate(Detector.load(options.out, device="cuda"), read_dataset(options.data), "voc")
    assert min(figures["AP"] for figures in report.classes.values()) > 60


@pytest.fixture
def _cuda_autocast():
    """`torch.autocast` itself stays off where there is no GPU."""
    before = torch.get_autocast_dtype("cuda")
    torch.set_autocast_dtype("cuda", torch.bfloat16)
    torch.set_autocast_enabled("cuda", True)
    yield
    torch.set_autocast_enabled("cuda", False)
    torch.set_autocast_dtype("cuda", before)
    torch.clear_autocast_cache()


@pytest.mark.usefixtures("_cuda_autocast")
def test_maps_have_one_type_under_cudas_bf16_as_the_roi_kernel_needs():
    pyramid = FeaturePyramid([8, 8, 8], 16, 16)
    state = pyramid.state_dict()
    with FakeTensorMode():
        fakes = {k: torch.empty(v.shape, dtype=v.dtype, device="cuda") for k, v in state.items()}
        features = [torch.empty(2, 8, side, side, device="cuda") for side in (8, 4, 2)]
        maps = torch.func.functional_call(pyramid, fakes, (features,))
    assert [each.dtype for each in maps] == [torch.bfloat16] * 3


@pytest.mark.parametrize(
    ("cores", "megabytes", "processes", "workers"),
    [
        (8, 8000, 1, 7),
        (192, 8000, 1, 16),
        (16, 8000, 4, 3),
        (64, 64, 1, 2),
        (8, 8, 1, 0),
        (1, 99, 2, 0),
    ],
)
def test_workers_fit_the_cores_and_the_shared_memory(
    monkeypatch, tmp_path, cores, megabytes, processes, workers
):
    monkeypatch.setattr(loader, "SHARED_MEMORY", tmp_path)
    monkeypatch.setattr(loader, "usable_cores", lambda: cores)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=megabytes * 2**20))
    assert loader.count_workers(16 * 3 * 320**2, processes) == workers


def test_workers_cut_the_crops_of_each_step_in_order(shapes, monkeypatch):
    monkeypatch.setattr(loader, "count_workers", lambda *_: 2)
    monkeypatch.setattr("models.training.batch.Batch.to", lambda batch, _: batch)
    crops = Crops(read_dataset(shapes), 64, [0], 2**30)
    loader.share_cache(crops, group := Group(torch.device("meta"), rank=1))
    assert bool(crops._cache) == loader.FORKS
    batches = loader.load_batches(crops, 2, 5, group)
    for step, batch in zip(range(5, 9), batches, strict=False):
        assert torch.equal(batch.pixels, crops[step, 1, 2].pixels)


@pytest.mark.usefixtures("_no_export")
def test_two_processes_learn_what_two_threads_do(options, tmp_path, monkeypatch):
    monkeypatch.setattr("models.training.gradients.usable_cores", lambda: 2)
    loop.train(replace(options, batch=8, rate=0.01))
    script = tmp_path / "train.py"
    script.write_text(
        "import runpy, sys; sys.modules |= dict.fromkeys(['openvino', 'matplotlib'])\n"
        "runpy.run_module('models.training', run_name='__main__')"
    )
    launch = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    recipe = "--steps 3 --batch 8 --crop 64 --rate 0.01 --device cpu"
    paths = [options.data, "--from", options.start, "--out", tmp_path / "two.safetensors"]
    command = [sys.executable, *launch.split(), script, *paths, *recipe.split()]
    monkeypatch.setenv("PYTHONPATH", str(Path(loop.__file__).parents[2]))
    subprocess.run(command, check=True, timeout=600)

    start, threads, processes = map(Checkpoint.load, (options.start, options.out, paths[-1]))
    assert processes.spec.crops_seen == threads.spec.crops_seen == 24
    name = "pyramid.lateral.0.0.weight"
    moved = np.abs(threads.weights[name] - start.weights[name]).mean()
    assert np.abs(processes.weights[name] - threads.weights[name]).mean() < moved / 10
