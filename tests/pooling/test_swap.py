import pytest
import torch
import torchvision
from timm.layers.pool2d_same import MaxPool2dSame
from torch import nn
from torch.testing import assert_close
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.ops import MultiScaleRoIAlign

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
        (nn.MaxPool2d(2, 2, 1, dilation=2, ceil_mode=True), "max"),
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


@pytest.mark.parametrize(
    ("model", "only"),
    [(nn.ReLU(), nn.Module), (nn.Sequential(nn.MaxPool2d(2)), MultiScaleRoIAlign)],
)
def test_replacing_nothing_is_an_error(model, only):
    with pytest.raises(ValueError, match="has no 2-D pooling layer"):
        replace_pooling(model, "lp", only)


def test_indices_survive_only_with_max():
    layer, features = nn.MaxPool2d(2, return_indices=True), torch.randn(1, 2, 4, 4)
    ours = replace_pooling(layer, "max")
    assert_close(ours(features), layer(features))
    with pytest.raises(ValueError, match="returns indices"):
        replace_pooling(ours, "avg")


def test_roi_align_keeps_its_sampling():
    layer, features = torchvision.ops.RoIAlign((2, 3), 0.5, 3, True), torch.randn(2, 3, 9, 11)
    ours = replace_pooling(layer, "avg")
    assert type(ours) is pooling.RoIAlign
    assert_close(ours(features, AWKWARD_BOXES), layer(features, AWKWARD_BOXES))


def test_pyramid_levels_are_chosen_as_in_torchvision():
    maps = {str(n): torch.randn(2, 3, 256 >> n, 192 >> n) for n in (2, 3, 4, 5, 6)}
    sides = torch.tensor([0, 5, 27.9, 28, 55.9, 56, 111.9, 112, 250])[:, None]
    boxes = torch.cat([torch.zeros(9, 2), sides, sides], 1).split([4, 5])
    layer = MultiScaleRoIAlign(["2", "3", "4", "5"], (2, 3), 2, canonical_scale=56)
    arguments = maps, list(boxes), [(250, 100), (200, 190)]
    assert_close(replace_pooling(layer, "avg")(*arguments), layer(*arguments))


def test_mask_rcnn_detects_the_same_with_avg_and_learns_a_power():
    stages = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.Conv2d(8, 8, 2, 2))
    model = MaskRCNN(
        BackboneWithFPN(stages, {"0": "0", "1": "1"}, [8, 8], 8),
        num_classes=3,
        min_size=192,
        rpn_anchor_generator=AnchorGenerator(((32,), (160,), (190,)), ((1.0,),) * 3),
        rpn_post_nms_top_n_test=20,
        box_detections_per_img=2,
        box_batch_size_per_image=4,
    ).eval()
    images = [torch.rand(3, 192, 192)]
    before = model(images)
    assert len(before[0]["masks"]) == 2
    replace_pooling(model, "avg", only=MultiScaleRoIAlign)
    assert type(model.roi_heads.mask_roi_pool) is pooling.MultiScaleRoIAlign
    assert_close(model(images), before, atol=1e-4, rtol=1e-4)

    p = nn.Parameter(torch.tensor(3.0))
    replace_pooling(model, pooling.Lp(p), only=MultiScaleRoIAlign).train()
    target = {
        "boxes": torch.tensor([[9.0, 9, 70, 90]]),
        "labels": torch.tensor([1]),
        "masks": torch.ones(1, 192, 192, dtype=torch.uint8),
    }
    sum(model(images, [target]).values()).backward()
    assert p.grad.abs() > 0
    assert "roi_heads.box_roi_pool.reduction.p" in model.state_dict()
