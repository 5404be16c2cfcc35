"""What can be known of the GPU backend without a GPU."""

import subprocess
from importlib.util import find_spec

import pytest
import torch

from pooling.kernels import backends
from tests.pooling.process import python

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


def test_compiles_from_turing_to_hopper_and_once_for_all_sizes():
    counts = python("-m", "tests.pooling.compile_for_gpus", "75", "80", "86", "89", "90")
    assert counts.split() == ["1"] * 10


@pytest.mark.parametrize(
    ("capability", "error", "reason"),
    [
        ((8, 6), None, None),
        ((6, 1), None, "only 6.1"),
        ((8, 6), RuntimeError("Failed to find C compiler.\nMore."), "Failed to find C compiler.)"),
        ((8, 6), subprocess.CalledProcessError(1, "gcc"), "'gcc'"),
    ],
)
def test_gpu_without_kernels_is_told_once(monkeypatch, request, caplog, capability, error, reason):
    def try_out(index):
        if error:
            raise error

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capability)
    monkeypatch.setattr("pooling.kernels.gpu.launch.try_out", try_out)
    backends._triton_works.cache_clear()
    request.addfinalizer(backends._triton_works.cache_clear)
    assert [backends.has_kernels(torch.device("cuda:0")) for _ in range(2)] == [not reason] * 2
    assert [reason in message for message in caplog.messages] == ([True] if reason else [])
