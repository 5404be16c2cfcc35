"""Which kernels serve a device. One that has none takes the plain PyTorch path."""

import logging
from functools import cache
from importlib import import_module
from types import ModuleType

import torch

BACKENDS = {"cpu": "cpu", "cuda": "gpu"}
# Turing: the oldest for which the kernels are known to compile.
LEAST_CAPABILITY = (7, 5)

logger = logging.getLogger("pooling")


@torch.compiler.assume_constant_result
def has_kernels(device: torch.device) -> bool:
    """Tell whether fused kernels run on this device. Of a GPU where they do not, say so once."""
    return device.type in BACKENDS and (device.type != "cuda" or _triton_works(device.index))


def backend(device: torch.device) -> ModuleType:
    return import_module(f"pooling.kernels.{BACKENDS[device.type]}.launch")


@cache
def _triton_works(index: int) -> bool:
    try:
        if (capability := torch.cuda.get_device_capability(index)) < LEAST_CAPABILITY:
            raise RuntimeError("its compute capability is only {}.{}".format(*capability))
        import_module("pooling.kernels.gpu.launch").try_out(index)
    except Exception as error:  # No Triton, no C compiler, no Python.h: each fails in its own way.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        logger.warning(
            "Boxes are pooled in plain PyTorch on cuda:%s, which is slower. The kernels need "
            "Triton, a C compiler, Python's headers and a GPU from Turing on (%s)",
            index,
            reason,
        )
        return False
    return True
