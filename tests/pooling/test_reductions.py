import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import pooling
from pooling import Lp, Mixed, pool2d
from tests.pooling import oracle

DRAWS = 20_000
WHOLE = {
    "window": lambda x, reduction: pool2d(x, 2, reduction=reduction, training=True),
    "pyramid": lambda x, reduction: pooling.spatial_pyramid_pool(x, [1], reduction, training=True),
    "box": lambda x, reduction: pooling.roi_pool(
        x, [x.new_tensor([[0, 0, 1, 1]])] * len(x), 1, 1, reduction, training=True
    ),
}
EVERY_REGION = pytest.mark.parametrize("pool", WHOLE.values(), ids=WHOLE)


def repeated(values, device):
    cells = torch.tensor(values, device=device).view(2, 2)
    return cells.repeat(100, DRAWS // 100, 1, 1).requires_grad_()


@pytest.mark.parametrize("name", oracle.REDUCTIONS)
def test_named_functions_and_modules(name):
    features = torch.randn(2, 3, 7, 7)
    expected = oracle.window_pool(features, (3, 3), (2, 2), (1, 1), name)
    function, layer = getattr(pooling, f"{name}_pool2d"), getattr(pooling, f"{name.title()}Pool2d")
    assert_close(function(features, 3, 2, 1), expected)
    assert_close(layer(3, 2, 1).eval()(features), expected)
    is_random = name in ("mixed", "stochastic")
    assert torch.allclose(layer(3, 2, 1)(features), expected, atol=1e-6) != is_random


@EVERY_REGION
def test_stochastic_draws_in_proportion_and_only_the_drawn_cell_learns(pool, any_device):
    features = repeated([1.0, -4, 3, 6], any_device)
    pooled = pool(features, "stochastic").flatten()
    shares = [(pooled == value).float().mean().item() for value in (1, -4, 3, 6)]
    assert shares == pytest.approx([0.1, 0, 0.3, 0.6], abs=0.015)
    pooled.sum().backward()
    assert torch.equal(features.grad.view(-1, 4), (features.view(-1, 4) == pooled[:, None]).float())


@EVERY_REGION
def test_mixed_tosses_a_fair_coin_and_learns_by_the_same_toss(pool, any_device):
    features = repeated([0.0, 0, 0, 4], any_device)
    pooled = pool(features, "mixed").flatten()
    assert pooled.unique().tolist() == [1, 4]
    assert (pooled == 4).float().mean().item() == pytest.approx(0.5, abs=0.015)
    pooled.sum().backward()
    assert torch.equal(features.grad[..., 1, 1].flatten(), pooled / 4)


def test_mixed_draws_once_for_each_sample_and_channel():
    features = torch.rand(16, 16, 6, 6)
    took_max = pooling.mixed_pool2d(features, 2, training=True) == pooling.max_pool2d(features, 2)
    assert torch.equal(took_max.all((2, 3)), took_max.any((2, 3)))
    assert took_max[0, :, 0, 0].unique().numel() == took_max[:, 0, 0, 0].unique().numel() == 2


@pytest.mark.parametrize("weight", [0, 0.25, 1])
def test_fixed_mix_is_not_random(weight):
    features = torch.tensor([[[[0.0, 0], [0, 4]]]])
    assert pooling.MixedPool2d(2, weight=weight)(features).item() == 1 + 3 * weight


@EVERY_REGION
@pytest.mark.parametrize("name", ["mixed", "stochastic"])
def test_draws_follow_the_seed(pool, name):
    features = torch.rand(4, 32, 2, 2)
    runs = [torch.manual_seed(seed) and pool(features, name) for seed in (1, 1, 2)]
    assert torch.equal(runs[0], runs[1])
    assert not torch.equal(runs[0], runs[2])


def test_lp_runs_from_mean_to_max():
    features = torch.rand(2, 3, 6, 6)
    assert_close(pooling.lp_pool2d(features, 3, p=1), pooling.avg_pool2d(features, 3))
    assert_close(pooling.LpPool2d(3, p=math.inf)(features), pooling.max_pool2d(features, 3))
    assert_close(pooling.lp_pool2d(features, 3, p=1e6), pooling.max_pool2d(features, 3))


@pytest.mark.parametrize(
    ("value", "p", "dtype"),
    [(20, 64, torch.float), (0.1, 64, torch.float), (128, 2, torch.half), (-2, 3, torch.float)],
)
def test_lp_stays_finite_and_right(value, p, dtype):
    features = torch.full((1, 1, 2, 2), value, dtype=dtype, requires_grad=True)
    pooled = pooling.lp_pool2d(features, 2, p=p)
    pooled.backward()
    assert pooled.item() == pytest.approx(abs(value))
    assert_close(features.grad, torch.full_like(features, math.copysign(0.25, value)))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("reduction", "value"),
    [(Lp(1), 0), (Lp(3), 0), (Lp(math.inf), 0), ("stochastic", 0), ("stochastic", -1)],
)
def test_region_without_weight_gives_zero(reduction, value, training):
    features = torch.full((1, 1, 2, 2), float(value), requires_grad=True)
    pooled = pool2d(features, 2, reduction=reduction, training=training)
    pooled.backward()
    assert pooled.item() == 0
    assert features.grad.isfinite().all()


@pytest.mark.parametrize("make", [lambda: Lp(0.5), lambda: Lp(math.nan), lambda: Mixed(1.5)])
def test_bad_option_is_named(make):
    with pytest.raises(ValueError, match="must"):
        make()


@pytest.mark.parametrize(
    ("window", "message"), [((0,), "kernel_size"), ((2, 2, 2), "half"), ((5,), "does not fit")]
)
def test_bad_window_is_named(window, message):
    with pytest.raises(ValueError, match=message):
        pool2d(torch.zeros(1, 1, 4, 4), *window)


def test_own_function_never_sees_padding_or_empty_bins():
    def least(cells):
        return cells.amin(-1)

    features, boxes = torch.rand(2, 3, 9, 11) + 1, oracle.AWKWARD_BOXES
    assert torch.equal(pool2d(features, 3, 2, 1, least), -pooling.max_pool2d(-features, 3, 2, 1))
    expected = -pooling.roi_pool(-features, boxes, 3, 0.5)
    assert torch.equal(pooling.roi_pool(features, boxes, 3, 0.5, least), expected)


def test_own_reduction_can_learn():
    class Softmax(nn.Module, pooling.Reduction):
        def __init__(self):
            super().__init__()
            self.sharpness = nn.Parameter(torch.tensor(1.0))

        def pool(self, regions, training):
            return regions.reduce(lambda a: (a * (self.sharpness * a).softmax(-1)).sum(-1))

    layer = pooling.SpatialPyramidPool((2, 1), Softmax())
    layer(torch.randn(1, 2, 5, 5)).sum().backward()
    assert [weight.grad > 0 for weight in layer.parameters()] == [True]
