from functools import partial

import pytest
import torch
from models.network.detr import Detr
from models.quantize import lacks_ranges, mark_for_int8, measure_ranges
from models.quantize.layers import Round, RoundedWeights, balanced
from torch import nn

from models.checkpoint import Checkpoint
from models.errors import CheckpointError
from models.hardware import has_fast_int8
from models.network.pyramid import conv_norm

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
    assert 0 < error(balanced(layer, span)) < min(0.03, error(plain) / 2)


def test_layer_that_only_saw_zeros_stays_finite():
    rounded = balanced(nn.Linear(4, 2).requires_grad_(False), torch.zeros(2, 4))
    assert rounded(torch.ones(3, 4)).isfinite().all()


def test_range_that_does_not_fit_is_named():
    with pytest.raises(CheckpointError, match="does not fit"):
        balanced(nn.Linear(4, 2), torch.ones(2, 5))


def test_range_beyond_fp16_is_left_out():
    network = Checkpoint.load("small").network
    first = network.head.layers.first
    for value, names in ((1, ["head.layers.first"]), (1e5, [])):
        pooled = torch.full((1, first.in_features), float(value))
        assert list(measure_ranges(network, partial(first, pooled))) == names


@pytest.mark.skipif(not has_fast_int8(), reason="needs a CPU with AVX-512 VNNI")
@pytest.mark.parametrize("model", ["detector", "large"])
def test_most_convolutions_get_integer_kernels(request, model):
    compiled = request.getfixturevalue(model).engine.network.trunk._request((480, 640))
    nodes = [
        each.get_rt_info() for each in compiled.get_compiled_model().get_runtime_model().get_ops()
    ]
    kinds = [n["runtimePrecision"].astype(str) for n in nodes if n["layerType"] == "Convolution"]
    assert sum(kind in ("u8", "i8") for kind in kinds) >= 45


@pytest.mark.parametrize(("vnni", "count"), [(True, 1), (False, 0)])
def test_only_layers_with_a_range_are_rounded_and_only_with_vnni(monkeypatch, vnni, count):
    monkeypatch.setattr("torch.cpu._is_vnni_supported", lambda: vnni)
    shipped, name = Checkpoint.load("small"), "trunk.pyramid.lateral.0"
    mark_for_int8(shipped.network.eval(), {name: shipped.ranges[name]})
    assert sum(isinstance(each, Round) for each in shipped.network.modules()) == count


def test_shipped_ranges_fit_this_release_of_transformers(detr_folder, sample_pixels):
    detr, shipped = Detr(detr_folder), Checkpoint.load("large").ranges
    measured = measure_ranges(detr, lambda: detr(sample_pixels[None]))
    assert measured.keys() == {name for name in shipped if name.startswith("stock.")}
    assert not lacks_ranges(detr, shipped)
    assert lacks_ranges(detr, {name: span for name, span in shipped.items() if ".act" in name})
    for name, span in measured.items():
        assert 0.15 * shipped[name].abs().max() <= span.abs().max() <= 2 * shipped[name].abs().max()
