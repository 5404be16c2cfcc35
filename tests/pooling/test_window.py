"""The named window layers beside `torch.nn`'s."""

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

import pooling

SMALL = st.integers(1, 3)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.integers(7, 12), SMALL, SMALL, st.integers(0, 1), SMALL, st.booleans())
def test_windows_are_pytorchs(side, kernel, stride, padding, dilation, ceil_mode):
    assume(2 * padding <= kernel)
    features, window = torch.rand(2, 2, side, 8), (kernel, stride, padding)
    expected = functional.max_pool2d(features, *window, dilation, ceil_mode)
    assert torch.equal(pooling.max_pool2d(features, *window, dilation, ceil_mode), expected)
    listed = pooling.lp_pool2d(
        features, *window, p=torch.inf, dilation=dilation, ceil_mode=ceil_mode
    )
    assert_close(listed, expected)
    means = nn.AvgPool2d(*window, ceil_mode, count_include_pad=False)(features)
    assert_close(pooling.AvgPool2d(*window, ceil_mode)(features), means)


@pytest.mark.parametrize("shape", [(2, 3, 7, 8), (3, 7, 8)])
def test_indices_are_pytorchs(shape):
    features, arguments = torch.randn(shape), (3, 2, 1, 2, True, True)
    assert_close(pooling.MaxPool2d(*arguments)(features), nn.MaxPool2d(*arguments)(features))
