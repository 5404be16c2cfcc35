"""What holds for every reduction, in every kind of region, on every backend."""

import pytest
import torch
from torch.testing import assert_close

import pooling
from tests.pooling import oracle
from tests.pooling.oracle import AWKWARD_BOXES, REDUCTIONS

pytestmark = pytest.mark.parametrize("reduction", REDUCTIONS)
BOTH_OPERATORS = pytest.mark.parametrize("operator", ["roi_pool", "roi_align"])


def assert_same_with_gradients(ours, theirs, *inputs):
    got, expected = ours(*inputs), theirs(*inputs)
    assert_close(got, expected)
    grad = torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(each, inputs, grad) for each in (got, expected)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_boxes(device, reduction, layout):
    features = torch.randn(2, 37, 9, 11, device=device).to(memory_format=layout).requires_grad_()
    boxes = AWKWARD_BOXES.to(device)
    assert_same_with_gradients(
        lambda x: pooling.roi_pool(x, boxes, (2, 3), 0.5, reduction),
        lambda x: oracle.roi_pool(x, boxes, (2, 3), 0.5, reduction),
        features,
    )
    pooled = pooling.roi_pool(features, boxes[:2], 2, 0.5, reduction).relu_()
    assert pooled.is_contiguous(memory_format=layout)


@pytest.mark.parametrize(("ratio", "aligned"), [(2, True), (-1, False)])
def test_samples(device, reduction, ratio, aligned):
    features = torch.randn(2, 37, 9, 11, device=device, requires_grad=True)
    boxes = AWKWARD_BOXES.to(device)
    assert_same_with_gradients(
        lambda x: pooling.roi_align(x, boxes, (1, 2), 0.3, ratio, aligned, reduction),
        lambda x: oracle.roi_align(x, boxes, (1, 2), 0.3, reduction, ratio, aligned),
        features,
    )


def test_pyramids_over_boxes(device, reduction):
    maps = [torch.randn(2, 3, n, n + 1, device=device, requires_grad=True) for n in (6, 4, 3)]
    scales, levels = (1 / 2, 1 / 4, 1 / 8), (3, 1)
    boxes = [[1, 3, 4, 34.9, 36], [0, 3, 4, 35, 36], [1, -9, -9, 55, 55], [0, 9, 9, 1, 1]]
    boxes, chosen = torch.tensor(boxes, device=device), [0, 1, 2, 0]

    def by_definition(*maps):
        rows = [
            [oracle.roi_pool(maps[m], box[None], (n, n), scales[m], reduction) for n in levels]
            for box, m in zip(boxes, chosen, strict=True)
        ]
        return torch.stack([torch.cat([grid.flatten() for grid in row]) for row in rows])

    layer = pooling.RoIPyramidPool(levels, scales, reduction).eval()
    assert_same_with_gradients(lambda *maps: layer(maps, boxes), by_definition, *maps)


@BOTH_OPERATORS
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16], ids=str)
def test_half_precision_rounds_only_the_result(device, operator, reduction, dtype):
    features = torch.randn(2, 4, 9, 11, device=device).to(dtype).requires_grad_()
    boxes = AWKWARD_BOXES[:3].to(device)
    pooled = getattr(pooling, operator)(features, boxes, 2, 0.5, reduction=reduction)
    expected = getattr(oracle, operator)(features.float(), boxes, (2, 2), 0.5, reduction)
    close = {"atol": 0.02, "rtol": 0.02}
    assert_close(pooled, expected.to(dtype), **close)
    assert_close(*(torch.autograd.grad(y.sum(), features) for y in (pooled, expected)), **close)


@BOTH_OPERATORS
@pytest.mark.parametrize("boxes", [[], [torch.empty(0, 4)], torch.empty(0, 5)], ids=str)
def test_no_boxes(device, operator, reduction, boxes):
    features = torch.randn(1, 3, 4, 4, device=device, requires_grad=True)
    boxes = boxes.to(device) if torch.is_tensor(boxes) else [each.to(device) for each in boxes]
    pooled = getattr(pooling, operator)(features, boxes, (2, 5), reduction=reduction, training=True)
    assert pooled.shape == (0, 3, 2, 5)
    assert not torch.autograd.grad(pooled.sum(), features)[0].any()


@BOTH_OPERATORS
@pytest.mark.parametrize("training", [False, True])
def test_nan_reaches_only_its_own_bin(device, operator, reduction, training):
    features = torch.rand(1, 2, 6, 6, device=device)
    features[0, 1, 1, 1] = torch.nan
    box = torch.tensor([[0.0, 0, 0, 5, 5]], device=device)
    pooled = getattr(pooling, operator)(features, box, 2, reduction=reduction, training=training)
    assert pooled.isnan().nonzero().tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize(
    "window", [((2, 2), (2, 2), (0, 0)), ((3, 2), (2, 1), (1, 1)), ((7, 8), (1, 1), (0, 0))]
)
def test_windows(any_device, reduction, window):
    layer = pooling.Pool2d(*window, reduction).eval()
    features = torch.randn(2, 3, 7, 8, device=any_device, requires_grad=True)
    assert_same_with_gradients(layer, lambda x: oracle.window_pool(x, *window, reduction), features)
    assert_close(layer(features[0]), layer(features)[0])
    assert layer(features[:0]).shape[1:] == layer(features).shape[1:]


@pytest.mark.parametrize("dilation", [(2, 2), (1, 3)])
def test_dilated_windows(any_device, reduction, dilation):
    window = (3, 2), (2, 1), (1, 1)
    assert_same_with_gradients(
        pooling.Pool2d(*window, reduction, dilation=dilation).eval(),
        lambda x: oracle.window_pool(x, *window, reduction, dilation),
        torch.randn(2, 3, 7, 8, device=any_device, requires_grad=True),
    )


@pytest.mark.parametrize("size", [(11, 11), (1, 1), (2, 9)])
def test_pyramid(any_device, reduction, size):
    layer = pooling.SpatialPyramidPool((4, 2, 1), reduction).eval()
    features = torch.randn(2, 3, *size, device=any_device, requires_grad=True)
    assert layer(features).shape == (2, 3 * 21)
    assert_same_with_gradients(
        layer, lambda x: oracle.pyramid_pool(x, (4, 2, 1), reduction), features
    )


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("region", ["window", "pyramid", "box"])
def test_gradients_match_finite_differences(any_device, reduction, region, training):
    boxes = AWKWARD_BOXES.to(any_device)
    layer = {
        "window": pooling.Pool2d(3, 2, 1, reduction),
        "pyramid": pooling.SpatialPyramidPool((2, 1), reduction),
        "box": pooling.RoIPool(2, 0.5, reduction),
    }[region].train(training)

    def pool(x):
        torch.manual_seed(1)
        return layer(x, boxes) if region == "box" else layer(x)

    features = torch.randn(2, 2, 6, 5, dtype=torch.double, device=any_device, requires_grad=True)
    assert torch.autograd.gradcheck(pool, features, fast_mode=True, nondet_tol=1e-12)
