import pytest
import torch
import torchvision
from timm.layers.pool2d_same import MaxPool2dSame
from torch import nn
from torch.testing import assert_close

import pooling
from pooling import replace_pooling
from tests.pooling.oracle import AWKWARD_BOXES, FORMULAS


@pytest.mark.parametrize("size", [(7, 8), (5, 5), (6, 3)])
@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.MaxPool2d(2), "max"),
        (nn.MaxPool2d(3, 2, 1, ceil_mode=True), "max"),
        (nn.MaxPool2d(2, 2, 1, ceil_mode=True), "max"),
        (nn.AvgPool2d((3, 2), 2, 1, count_include_pad=False), "avg"),
        (nn.AdaptiveAvgPool2d(1), "avg"),
        (nn.AdaptiveMaxPool2d((None, 4)), "max"),
    ],
    ids=str,
)
def test_regions_stay_as_they_were(layer, name, size):
    features = torch.randn(2, 3, *size)
    for reduction in (name, FORMULAS[name]):
        assert_close(replace_pooling(layer, reduction)(features), layer(features))


def test_resnet_keeps_its_weights_and_mode():
    model, images = torchvision.models.resnet18().eval(), torch.randn(1, 3, 64, 64)
    before, names = model(images), list(model.state_dict())
    assert replace_pooling(model, "stochastic", only=nn.MaxPool2d) is model
    assert (type(model.maxpool), type(model.avgpool)) == (pooling.Pool2d, nn.AdaptiveAvgPool2d)
    assert list(model.state_dict()) == names
    assert torch.equal(model(images), model(images))
    assert not torch.allclose(model(images), before)


def test_roi_layers_and_shared_layers():
    shared = nn.LPPool2d(2, 2)
    layers = [torchvision.ops.RoIPool(2, 0.5), pooling.RoIPool(2, 0.5), shared, shared]
    model, features = replace_pooling(nn.ModuleList(layers), "avg"), torch.randn(2, 3, 9, 11)
    for layer in model[:2]:
        expected = pooling.roi_pool(features, AWKWARD_BOXES, 2, 0.5, "avg")
        assert torch.equal(layer(features, AWKWARD_BOXES), expected)
    for layer in model[2:]:
        assert torch.equal(layer(features), pooling.avg_pool2d(features, 2))


@pytest.mark.parametrize(
    "layer",
    [
        nn.MaxPool2d(2, dilation=2),
        nn.MaxPool2d(2, return_indices=True),
        nn.AvgPool2d(2, divisor_override=1),
        MaxPool2dSame(3, 2),
    ],
)
def test_layer_without_a_match_changes_nothing(layer):
    model = nn.Sequential(nn.MaxPool2d(2), layer)
    with pytest.raises(ValueError, match="cannot replace 1"):
        replace_pooling(model, "lp")
    assert type(model[0]) is nn.MaxPool2d
