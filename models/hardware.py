"""What this machine offers: a device, a precision and a number of threads."""

import math
import os
from pathlib import Path

import torch

from models.errors import InputError

CGROUP = Path("/sys/fs/cgroup")


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"cannot use device {name!r} ({reason}); try 'cpu'") from error
    return probe.device


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_fast_int8() -> bool:
    return torch.cpu._is_vnni_supported()


def usable_cores(cgroup: Path = CGROUP) -> int:
    """Return the cores this process may use. A container sees the host's, but has a quota."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                return max(1, min(cores, math.floor(int(quota) / int(period))))
    return cores
