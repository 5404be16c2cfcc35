"""The kernels as citizens of PyTorch: operator checks and the compiler."""

import pytest
import torch
from torch.testing import assert_close

import pooling
from pooling.kernels.job import Job
from pooling.kernels.ops import pool_bins, pool_bins_backward
from pooling.levels import choose_maps
from tests.pooling.oracle import AWKWARD_BOXES, REDUCTIONS
from tests.pooling.process import python

SCALES, GRIDS = [1.0, 0.5], [2, 3, 1, 1]


@pytest.mark.parametrize(
    ("reduction", "ratio", "channels_last"),
    [("max", None, True), ("mean", 2, False), ("lp", None, False)],
)
def test_opcheck(any_device, reduction, ratio, channels_last):
    maps = [torch.randn(2, 3, n, n + 2, device=any_device) for n in (9, 5)]
    maps[0] = maps[0].to(memory_format=torch.channels_last)
    rois, learns = AWKWARD_BOXES.to(any_device), reduction == "lp"
    p = torch.tensor(3.0, device=any_device) if learns else None
    job = Job(
        maps, rois, choose_maps(rois[:, 1:], SCALES), p, SCALES, GRIDS, ratio, True, reduction
    )
    torch.library.opcheck(pool_bins_backward, (pool_bins(*job, channels_last), learns, *job))
    for each in [*maps, p] if learns else maps:
        each.requires_grad_()
    assert set(torch.library.opcheck(pool_bins, (*job, channels_last)).values()) == {"SUCCESS"}


def check_compiled(reduction, device, compiler):
    def pool(x, boxes):
        pooled = [
            pooling.roi_pool(x, boxes, 2, 0.5, reduction),
            pooling.roi_align(x, boxes, 2, 0.5, reduction=reduction),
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


@pytest.mark.parametrize(
    "reduction", [*REDUCTIONS, pooling.Lp(torch.nn.Parameter(torch.tensor(3.0)))], ids=str
)
def test_traces_as_one_graph(reduction):
    check_compiled(reduction, "cpu", "aot_eager")


def test_inductor_compiles_around_the_kernels(any_device):
    check_compiled("mixed", any_device, "inductor")


def test_stands_alone_and_needs_no_triton():
    program = """
import sys
sys.modules["triton"] = None
import pooling, torch
print(pooling.roi_pool(torch.ones(1, 1, 2, 2), torch.zeros(1, 5), 1).item())
print(*{"app", "models", "torchvision"} & sys.modules.keys())
"""
    assert python("-c", program).split() == ["1.0"]
