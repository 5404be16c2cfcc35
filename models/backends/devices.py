"""The device that PyTorch runs on, and the precision that is fast there."""

import logging
import warnings
from functools import cache

import torch
from torch.nn.functional import conv2d

from models.errors import InputError

log = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the GPU if PyTorch can run on it, and else the CPU. A named device must work."""
    return _best_device() if name == "auto" else _try_out(name)


@cache
def _best_device() -> torch.device:
    if torch.cuda.is_available():
        try:
            return _try_out("cuda")
        except InputError as error:
            log.warning(
                "Using the CPU: PyTorch cannot run on the GPU (%s).", _reason(error.__cause__)
            )
    return torch.device("cpu")


def _try_out(name: str) -> torch.device:
    """Compute something: PyTorch lists, and allocates on, GPUs that it has no code for."""
    try:
        with warnings.catch_warnings(action="ignore"):  # They would repeat the error at length.
            probe = torch.ones(1, 1, 2, 2, device=name)
            (conv2d(probe, probe) + probe @ probe).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device {name!r} ({_reason(error)}); try 'cpu'") from error
    return probe.device


def _reason(error: BaseException | None) -> str:
    return str(error).strip().partition("\n")[0]


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
