import os
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import pytest
import torch

CUDA = torch.cuda.is_available()
if not CUDA:
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported.


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["reference", "numba", "triton"])
def backend(request, monkeypatch):
    """Route pooling through one backend. Without a GPU, Triton runs in its interpreter."""
    backends = import_module("pooling.kernels.backends").BACKENDS
    if request.param == "reference":
        monkeypatch.delitem(backends, "cpu")
    elif request.param == "triton" and not find_spec("triton"):
        pytest.skip("Triton is not installed")
    elif request.param == "triton" and not CUDA:
        monkeypatch.setitem(backends, "cpu", "gpu")
        speed_up_interpreter(monkeypatch)
    return request.param


def speed_up_interpreter(monkeypatch):
    """It patches its language again at each call, and looks for overflows that it never tells."""
    from triton.runtime.interpreter import InterpretedFunction, interpreter_builder
    from triton.runtime.jit import JITFunction

    options = replace(interpreter_builder.options, sanitize_overflow=False)
    monkeypatch.setattr(interpreter_builder, "options", options)

    usual = InterpretedFunction.__call__

    def call(self, *args, **options):
        if self.fn.__module__.startswith("pooling."):
            return self.rewrite()(*args, **options)
        return usual(self, *args, **options)

    monkeypatch.setattr(InterpretedFunction, "__call__", call)
    # Triton's own functions are not interpreted if another test module imported it first.
    interpreted = cache(InterpretedFunction)
    monkeypatch.setattr(JITFunction, "__call__", lambda f, *a, **k: interpreted(f.fn)(*a, **k))


@pytest.fixture
def device(backend):
    return "cuda" if backend == "triton" and CUDA else "cpu"


@pytest.fixture(params=["cpu", "cuda"] if CUDA else ["cpu"])
def any_device(request):
    return request.param
