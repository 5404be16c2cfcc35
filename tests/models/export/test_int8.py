from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from models.backends.compiled import has_fast_int8
from models.checkpoint import Checkpoint
from models.errors import CheckpointError
from models.export.int8 import measure_ranges, round_network
from models.export.rounding import MOST_WEIGHT, OverRows, Round, RoundedWeights, balance
from models.network import Network
from models.network.pyramid import conv_norm
from tests.pictures import street

LAYERS = {
    "linear": lambda: nn.Linear(16, 8),
    "pointwise": lambda: nn.Conv2d(16, 8, 1),
    "depthwise": lambda: nn.Conv2d(16, 16, 3, 2, 1, groups=16),
    "with a norm": lambda: conv_norm(16, 8, 3),
}


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("kind", LAYERS)
@torch.no_grad()
def test_balancing_keeps_channels_that_one_step_would_lose(kind, signed):
    torch.manual_seed(0)
    layer, spread = LAYERS[kind]().eval(), torch.logspace(-1, 1, 16)
    values = (torch.rand(4, 9, 9, 16) - 0.5 * signed) * spread
    span = torch.stack(values.flatten(0, 2).aminmax(dim=0))
    weight = next(layer.parameters())
    weight.movedim(0 if kind == "depthwise" else 1, -1).div_(spread)
    x = values if kind == "linear" else values.permute(0, 3, 1, 2)

    def error(rounded):
        return (rounded(x) - layer(x)).norm() / layer(x).norm()

    plain = nn.Sequential(Round.whole(span), RoundedWeights.of(layer))
    for rounded in (balance, OverRows) if kind == "linear" else (balance,):
        assert 0 < error(rounded(layer, span)) < min(0.04, error(plain) / 2)


def test_layer_that_only_saw_zeros_stays_finite():
    rounded = balance(nn.Linear(4, 2).requires_grad_(False), torch.zeros(2, 4))
    assert rounded(torch.ones(3, 4)).isfinite().all()


def test_range_that_does_not_fit_is_named():
    with pytest.raises(CheckpointError, match="does not fit"):
        balance(nn.Linear(4, 2), torch.ones(2, 5))


def test_range_beyond_fp16_is_left_out():
    network = Network.load(Checkpoint.load("small"))
    first = network.head.layers.first
    for value, names in ((1, ["head.layers.first"]), (1e5, [])):
        pooled = torch.full((1, first.in_features), float(value))
        assert list(measure_ranges(network, partial(first, pooled))) == names


def test_weights_cannot_overflow_without_vnni_and_each_filter_keeps_its_sum():
    torch.manual_seed(0)
    layer = nn.Conv2d(16, 8, 3).requires_grad_(False)
    rounded = RoundedWeights.of(layer)
    assert 2 * 255 * rounded.weight.abs().max().item() < 2**15
    assert rounded.weight.abs().max() == MOST_WEIGHT
    error = rounded.weight - layer.weight / rounded.step
    assert error.sum((1, 2, 3)).abs().max() <= 0.501
    assert (error.sum((2, 3)).abs() <= 0.501).float().mean() > 0.8


@pytest.mark.skipif(not has_fast_int8(), reason="int8 is for x86")
@pytest.mark.parametrize("model", ["detector", "large"])
def test_most_convolutions_get_integer_kernels(request, model):
    compiled = request.getfixturevalue(model).backend._features._compile((480, 640), 1)
    nodes = [each.get_rt_info() for each in compiled.get_runtime_model().get_ops()]
    kinds = [n["runtimePrecision"].astype(str) for n in nodes if n["layerType"] == "Convolution"]
    assert sum(kind in ("u8", "i8") for kind in kinds) >= 45


def test_only_layers_with_a_range_are_rounded():
    shipped, name = Checkpoint.load("small"), "pyramid.lateral.0"
    network = Network.load(shipped).eval()
    round_network(network, {name: shipped.ranges[name]})
    rounded = [name for name, each in network.named_modules() if isinstance(each, Round)]
    assert rounded == [f"{name}.0"]


def test_shipped_ranges_fit_this_release_of_transformers(detr_folder, sample_pixels):
    shipped = Checkpoint.load("large")
    network = Network.load(shipped, detr_folder).eval()
    measured = measure_ranges(network, lambda: network.trunk(sample_pixels[None]))
    assert measured.keys() == {name for name in shipped.ranges if name.startswith("trunk.")}
    for name, span in measured.items():
        stored = abs(shipped.ranges[name]).max()
        assert 0.15 * stored <= abs(span).max() <= 2 * stored


@pytest.mark.parametrize("model", ["detector", "large"])
def test_model_for_any_shape_computes_what_a_fixed_one_does(request, model):
    graph = request.getfixturevalue(model).backend._features
    pixels = np.array(street().resize((640, 480)))[None]
    fixed, dynamic = (graph._compile(shape, 1)([pixels]).to_tuple() for shape in ((480, 640), None))
    for first, second in zip(fixed, dynamic, strict=True):
        assert np.linalg.norm(first - second) < 0.1 * np.linalg.norm(first)
