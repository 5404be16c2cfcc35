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
    "samples": lambda x, reduction: pooling.roi_align(
        x, [x.new_tensor([[0, 0, 2, 2]])] * len(x), 1, 1, 2, True, reduction, training=True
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


def whole(features, reduction, training=False):
    box = torch.tensor([[0.0, 0, 0, features.shape[3] - 1, features.shape[2] - 1]])
    return pooling.roi_pool(features, box.to(features.device), 1, 1, reduction, training=training)


@pytest.mark.parametrize(
    ("value", "p", "dtype"),
    [(20, 64, torch.float), (0.1, 64, torch.float), (128, 2, torch.half), (-2, 3, torch.float)],
)
def test_lp_stays_finite_and_right(device, value, p, dtype):
    features = torch.full((1, 1, 2, 2), value, dtype=dtype, device=device, requires_grad=True)
    pooled = whole(features, Lp(p))
    pooled.backward()
    assert pooled.item() == pytest.approx(abs(value))
    assert_close(features.grad, torch.full_like(features, math.copysign(0.25, value)))


@pytest.mark.parametrize("p", [1, 1.01, 2.7, 3, 40, math.inf])
def test_lp_is_the_norm_over_sixty_orders_of_magnitude(backend, device, p):
    # Autograd passes through value / p, which fp32 cannot hold for the least values and largest p.
    least = -20 if (backend, p) == ("reference", math.inf) else -30
    features = torch.randn(1, 61, 3, 3) * torch.logspace(least, 30, 61)[:, None, None]
    features[..., 0, 0] = 0
    gain = features.double().abs().amax((2, 3), keepdim=True)
    exact = (features.double() / gain).requires_grad_()
    expected = torch.linalg.vector_norm(exact, p, (2, 3), keepdim=True) / 9 ** (1 / p)
    pooled = whole(features.requires_grad_().to(device), Lp(p)).cpu()
    assert_close(pooled / gain, expected, rtol=2e-6, atol=0)
    (grad,), (exact_grad,) = (
        torch.autograd.grad(y.sum(), x) for y, x in [(pooled, features), (expected, exact)]
    )
    assert_close(grad, exact_grad.float())


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("reduction", "value"),
    [(Lp(1), 0), (Lp(3), 0), (Lp(math.inf), 0), ("stochastic", 0), ("stochastic", -1)],
)
def test_region_without_weight_gives_zero(device, reduction, value, training):
    features = torch.full((1, 1, 2, 2), float(value), device=device, requires_grad=True)
    pooled = whole(features, reduction, training)
    pooled.backward()
    assert pooled.item() == 0
    assert not features.grad.any()


@pytest.mark.parametrize("backend", ["numba", "triton"], indirect=True)
def test_kernels_draw_afresh_for_each_box_bin_and_channel(device):
    features = torch.tensor([1.0, 3, 1, 3], device=device).repeat(1, 512, 1, 1).requires_grad_()
    boxes = torch.tensor([[0.0, 0, 0, 3, 0]] * 2, device=device)
    pooled = pooling.roi_pool(features, boxes, (1, 2), 1, "stochastic", training=True)
    draws = (pooled == 3).float().transpose(1, 3).reshape(4, 512)
    assert draws.mean().item() == pytest.approx(0.75, abs=0.04)
    likeness = torch.cat([draws, draws.roll(1, 1), draws.roll(32, 1)]).corrcoef().triu(1)
    assert likeness.abs().max() < 0.2
    pooled.sum().backward()
    assert torch.equal(features.grad[0, ..., 1::2], (pooled == 3).sum(0).float())


@pytest.mark.parametrize(
    "make", [lambda: Lp(0.5), lambda: Lp(math.nan), lambda: Mixed(1.5), lambda: Lp(torch.ones(2))]
)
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
