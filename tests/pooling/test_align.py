"""What `roi_align` has that `roi_pool` has not. The contract tests cover what they share."""

import pytest
import torch
import torchvision
from torch.testing import assert_close

from pooling import RoIAlign, roi_align
from tests.pooling.oracle import AWKWARD_BOXES


def test_takes_torchvisions_arguments():
    features, boxes = torch.randn(2, 3, 9, 11), [AWKWARD_BOXES[:2, 1:], AWKWARD_BOXES[2:, 1:]]
    named = {"output_size": (2, 3), "spatial_scale": 0.5, "sampling_ratio": 2, "aligned": True}
    expected = torchvision.ops.roi_align(input=features, boxes=boxes, **named)
    assert_close(roi_align(input=features, boxes=boxes, **named), expected)
    assert_close(RoIAlign(*named.values())(input=features, rois=boxes), expected)


def test_own_function_sees_the_samples_in_row_order():
    ramp, box = torch.arange(16.0).view(1, 1, 4, 4), torch.tensor([[0.0, 0, 0, 2, 2]])
    picks = [
        roi_align(ramp, box, 1, 1, 2, False, lambda a, i=i: a[..., i]).item() for i in range(4)
    ]
    assert picks == [2.5, 3.5, 6.5, 7.5]


@pytest.mark.parametrize("reduction", ["avg", "max"])
def test_samples_off_the_map_are_zeros_that_count(device, reduction):
    features = torch.full((1, 1, 2, 2), -4.0, device=device)
    box = torch.tensor([[0.0, 0, 0, 4, 2]], device=device)
    pooled = roi_align(features, box, 1, 1, 2, reduction=reduction)
    assert pooled.item() == {"avg": -2, "max": 0}[reduction]


def test_inverted_box_has_no_adaptive_samples(device):
    features = torch.ones(1, 1, 9, 9, device=device)
    boxes = torch.tensor([[0.0, 8, 0, 1, 8], [0, 8, 8, 1, 1]], device=device)
    assert not roi_align(features, boxes, 2, aligned=True).any()


@pytest.mark.parametrize("backend", ["reference", "numba"], indirect=True)
@pytest.mark.parametrize("reduction", ["avg", "max"])
def test_huge_box_takes_a_bounded_number_of_samples(device, reduction):
    boxes = torch.tensor([[0, -3e9, -3e9, 3e9, 3e9], [0, 0, 0, 3e38, 3e38]])
    pooled = roi_align(torch.ones(1, 3, 4, 5), boxes, 2, 4, reduction=reduction)
    assert not pooled.any()  # Every sample misses so small a map.


@pytest.mark.parametrize("ratio", [1.5, 10**6, float("nan")])
def test_bad_ratio_is_named(ratio):
    with pytest.raises(ValueError, match="sampling_ratio"):
        RoIAlign(7, 1, ratio)
