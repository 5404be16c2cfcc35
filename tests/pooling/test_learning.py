"""Options that are parameters."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import pooling
from pooling import Lp, Mixed
from tests.pooling.oracle import AWKWARD_BOXES


@pytest.mark.parametrize(
    ("kind", "name", "start", "goal"), [(Lp, "p", 2.0, 4), (Mixed, "weight", 0.2, 0.7)]
)
def test_option_is_learned_and_saved(kind, name, start, goal):
    layer = pooling.Pool2d(2, reduction=kind(nn.Parameter(torch.tensor([start]))))
    fresh, features = copy.deepcopy(layer), torch.rand(1, 4, 8, 8)
    wanted = pooling.pool2d(features, 2, reduction=kind(goal))
    optimizer = torch.optim.Rprop(layer.parameters())
    for _ in range(60):
        optimizer.zero_grad()
        (layer(features) - wanted).square().sum().backward()
        optimizer.step()
    assert layer.state_dict()[f"reduction.{name}"].item() == pytest.approx(goal, abs=0.01)
    fresh.load_state_dict(layer.state_dict())
    assert torch.equal(fresh(features), layer(features))


def test_fixed_options_add_nothing_to_a_checkpoint():
    assert not nn.Sequential(
        pooling.LpPool2d(2, p=3), pooling.MixedPool2d(2, weight=1)
    ).state_dict()


@pytest.mark.parametrize("operator", [pooling.roi_pool, pooling.roi_align])
def test_gradient_of_p_matches_finite_differences(device, operator):
    features, boxes = (
        torch.randn(2, 35, 9, 11, device=device).relu(),
        AWKWARD_BOXES[[2, 4, 5]].to(device),
    )

    def total(p):
        return operator(features, boxes, 1, 0.25, reduction=Lp(p)).double().sum()

    p = nn.Parameter(torch.tensor(2.5))
    total(p).backward()
    assert p.grad.item() == pytest.approx((total(2.51) - total(2.49)).item() / 0.02, rel=2e-3)


@pytest.mark.parametrize(
    ("kind", "stray", "bound"), [(Lp, 0.3, 1), (Mixed, -1.0, 0), (Mixed, 2.0, 1)]
)
def test_stray_option_acts_as_its_bound_and_can_return(kind, stray, bound):
    features, option = torch.rand(1, 2, 4, 4), nn.Parameter(torch.tensor(stray))
    pooled = pooling.pool2d(features, 2, reduction=kind(option))
    assert_close(pooled, pooling.pool2d(features, 2, reduction=kind(bound)))
    pooled.sum().backward()
    assert option.grad > 0
