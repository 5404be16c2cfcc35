"""The kernels as citizens of PyTorch: operator checks, the compiler, and real GPU code."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch
from torch.testing import assert_close

import pooling
from pooling.geometry import choose_maps, locate_bins
from pooling.kernels.ops import pool_bins, pool_bins_backward
from tests.pooling.oracle import AWKWARD_BOXES, REDUCTIONS

SCALES, GRIDS, SIZES = [1.0, 0.5], [2, 3, 1, 1], [9, 11, 5, 6]


@pytest.mark.parametrize("mean", [False, True])
@pytest.mark.parametrize("channels_last", [False, True])
def test_opcheck(any_device, mean, channels_last):
    sizes = SIZES[:2], SIZES[2:]
    maps = [torch.randn(2, 3, *size, device=any_device, requires_grad=True) for size in sizes]
    rois = AWKWARD_BOXES.to(any_device)
    choice = choose_maps(rois[:, 1:], SCALES)
    forward = maps, rois, choice, SCALES, GRIDS, mean, channels_last
    backward = pool_bins(*forward).detach(), [each.detach() for each in maps], *forward[1:-1]
    for operator, arguments in [
        (pool_bins, forward),
        (pool_bins_backward, backward),
        (locate_bins, (rois, choice, 2, SIZES, SCALES, GRIDS)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def check_compiled(reduction, device, compiler):
    def pool(x, boxes):
        pooled = [
            pooling.roi_pool(x, boxes, 2, 0.5, reduction),
            pooling.roi_pyramid_pool([x, x[..., ::2, ::2]], boxes, (2, 1), SCALES, reduction),
            pooling.spatial_pyramid_pool(x, (2, 1), reduction),
            pooling.pool2d(x, 3, 2, 1, reduction),
        ]
        return torch.cat([each.flatten() for each in pooled])

    torch.compiler.reset()
    features = torch.randn(2, 4, 9, 11, device=device, requires_grad=True)
    boxes = AWKWARD_BOXES.to(device)
    compiled = torch.compile(pool, fullgraph=True, backend=compiler)
    results = [each(features, boxes) for each in (compiled, pool)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(each.square().sum(), features) for each in results))


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_traces_as_one_graph(reduction):
    check_compiled(reduction, "cpu", "aot_eager")


def test_inductor_compiles_around_the_kernels(any_device):
    check_compiled("mixed", any_device, "inductor")


def python(*arguments):
    environment = {k: v for k, v in os.environ.items() if k != "TRITON_INTERPRET"}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
def test_triton_compiles_for_ampere_and_hopper():
    assert python("-m", "tests.pooling.compile_for_gpus").split() == ["sm_80"] * 6 + ["sm_90"] * 6


def test_stands_alone_and_needs_no_triton():
    program = """
import sys
sys.modules["triton"] = None
import pooling, torch
print(pooling.roi_pool(torch.ones(1, 1, 2, 2), torch.zeros(1, 5), 1).item())
print(*{"app", "models", "torchvision"} & sys.modules.keys())
"""
    assert python("-c", program).split() == ["1.0"]
