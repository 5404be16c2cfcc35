import os
from importlib.util import find_spec

import pytest
import torch

from pooling.kernels import ops

CUDA = torch.cuda.is_available()
if not CUDA:
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["reference", "numba", "triton"])
def backend(request, monkeypatch):
    """Route pooling through one backend. Without a GPU, Triton runs in its interpreter."""
    if request.param == "reference":
        monkeypatch.delitem(ops.BACKENDS, "cpu")
    elif request.param == "triton" and not find_spec("triton"):
        pytest.skip("Triton is not installed")
    elif request.param == "triton" and not CUDA:
        monkeypatch.setitem(ops.BACKENDS, "cpu", "gpu")
    return request.param


@pytest.fixture
def device(backend):
    return "cuda" if backend == "triton" and CUDA else "cpu"


@pytest.fixture(params=["cpu", "cuda"] if CUDA else ["cpu"])
def any_device(request):
    return request.param
