"""The CPU kernel without PyTorch, and its cache."""

import numpy as np
import pytest
import torch

import pooling
from pooling.arrays import pool_boxes
from pooling.geometry import choose_maps
from tests.pooling.oracle import AWKWARD_BOXES

SCALES = 1, 0.5


@pytest.mark.parametrize("mean", [False, True])
def test_same_values_as_the_layer(mean):
    maps = [torch.randn(2, n, n, 19) for n in (24, 12)]
    choice = choose_maps(AWKWARD_BOXES[:, 1:], SCALES)
    arrays = [each.numpy() for each in maps], AWKWARD_BOXES.numpy(), choice.numpy()
    pooled = pool_boxes(*arrays, SCALES, [3, 3, 1, 1], mean)
    layer = pooling.RoIPyramidPool((3, 1), SCALES, "avg" if mean else "max")
    expected = layer([each.permute(0, 3, 1, 2) for each in maps], AWKWARD_BOXES)
    levels = [each.mT.reshape(len(pooled), -1) for each in np.split(pooled, [9], 1)]
    assert np.array_equal(np.concatenate(levels, 1), expected)
