"""Compile what the launcher asks for, with no GPU present. The interpreter needs another process.

The architectures in the arguments take the cases in turn. It prints each case's count of programs.
"""

import sys
from itertools import cycle
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from pooling.kernels.gpu import launch, program
from pooling.kernels.job import Job

# Reduction, sampling ratio, features' type, backward.
CASES = [
    ("max", None, torch.float32, False),
    ("mean", 2, torch.float16, False),
    ("lp", None, torch.bfloat16, False),
    ("draw", -1, torch.float32, False),
    ("expectation", None, torch.float64, False),
    ("max", 2, torch.bfloat16, True),
    ("mean", None, torch.float32, True),
    ("lp", -1, torch.float32, True),
    ("draw", None, torch.float16, True),
    ("expectation", None, torch.float32, True),
]
# Images, height, width, boxes: each is now 1, now a multiple of 16, now neither.
SIZES = [(1, 16, 32, 1), (2, 1, 7, 16), (16, 5, 1, 3)]
OPTIONS = {"lp": torch.tensor(3.0), "draw": torch.tensor(1)}

compiled = set()


class CompileOnly:
    def __getitem__(self, grid):
        return lambda *args, **options: compiled.add(
            program.visit_bins.warmup(*args, grid=grid, **options)
        )


def pretend(architecture):
    driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: architecture,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        )
    )


def launch_at_every_size(reduction, ratio, dtype, backward):
    for images, height, width, count in SIZES:
        maps = [torch.empty(images, 256, height, width, dtype=dtype)] * 2
        boxes = (
            torch.empty(count + 1, 5)[count % 2 :][:count],
            torch.empty(count, dtype=torch.int64),
        )
        bins = [1 / height, 1 / 32], [2, 2, 1, 1], ratio, ratio == 2
        job = Job(maps, *boxes, OPTIONS.get(reduction), *bins, reduction)
        if backward:
            launch.backward(job, torch.empty(count, 256, 5, dtype=dtype), reduction == "lp")
        else:
            launch.forward(job, channels_last=True)


launch.visit_bins = CompileOnly()
for architecture, case in zip(cycle(map(int, sys.argv[1:])), CASES, strict=False):
    pretend(architecture)
    compiled.clear()
    launch_at_every_size(*case)
    program.do_nothing.warmup(0, grid=(1,))
    for kernel in compiled:
        assert kernel.asm["cubin"].startswith(b"\x7fELF")
        assert "div.rn.f32" in kernel.asm["ptx"]
    print(len(compiled))
