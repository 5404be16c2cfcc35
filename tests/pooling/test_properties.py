import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import pooling

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
EDGES = st.floats(-40, 160, width=32) | st.integers(-8, 40).map(lambda n: n / 2)
BOXES = st.lists(st.tuples(st.integers(0, 1), EDGES, EDGES, EDGES, EDGES), min_size=1, max_size=3)
SCALES = st.sampled_from([1, 0.5, 0.3, 1 / 16])
GRIDS = st.tuples(st.integers(1, 4), st.integers(1, 7))


@st.composite
def maps(draw):
    shape = 2, draw(st.integers(1, 19)), draw(st.integers(1, 9)), draw(st.integers(1, 14))
    values = torch.randn(shape, generator=torch.Generator().manual_seed(draw(st.integers(0, 99))))
    return values.round() if draw(st.booleans()) else values  # Rounding makes ties.


def test_max_is_torchvisions_forward_and_backward(backend, device):
    @settings(SEEDED, max_examples=12 if backend == "triton" else 100)
    @given(maps(), BOXES, GRIDS, SCALES)
    def check(features, boxes, grid, scale):
        features, boxes = features.requires_grad_(), torch.tensor(boxes)
        ours = pooling.roi_pool(features.to(device), boxes.to(device), grid, scale).cpu()
        theirs = torchvision.ops.roi_pool(features, boxes, grid, scale)
        assert torch.equal(ours, theirs)
        assert torch.equal(*(torch.autograd.grad(y.sum(), features)[0] for y in (ours, theirs)))

    check()


def test_align_is_torchvisions_forward_and_backward(backend, device):
    @settings(SEEDED, max_examples=6 if backend == "triton" else 100)
    @given(maps(), BOXES, GRIDS, SCALES, st.integers(-1, 3), st.booleans())
    def check(features, boxes, grid, scale, ratio, aligned):
        features, boxes = features.requires_grad_(), torch.tensor(boxes)
        if ratio <= 0:  # Keep under the limit on samples, and quick in the interpreter.
            boxes[:, 1:] /= 8
        options = grid, scale, ratio, aligned
        ours = pooling.roi_align(features.to(device), boxes.to(device), *options).cpu()
        if aligned and ratio <= 0 and (boxes[:, 3:] < boxes[:, 1:3]).any():
            return  # torchvision would allocate a negative number of samples.
        theirs = torchvision.ops.roi_align(features, boxes, *options)
        assert_close(ours, theirs)
        assert_close(*(torch.autograd.grad(y.sum(), features)[0] for y in (ours, theirs)))

    check()


@SEEDED
@given(maps(), BOXES, GRIDS, SCALES)
def test_reductions_are_ordered_on_non_negative_input(features, boxes, grid, scale):
    def pooled(reduction):
        return pooling.roi_pool(features.abs(), torch.tensor(boxes), grid, scale, reduction)

    ladder = torch.stack([pooled(each) for each in ("avg", "lp", "stochastic", "max")])
    assert (ladder.diff(dim=0) > -1e-5).all()


@pytest.mark.parametrize("reduction", ["max", "avg", "mixed", "lp", "stochastic"])
@settings(SEEDED, max_examples=20)
@given(maps(), st.floats(1e-15, 1e15))
def test_scaling_the_input_scales_the_output(reduction, features, gain):
    layer = pooling.SpatialPyramidPool((3, 1), reduction).eval()
    assert_close(layer(gain * features) / gain, layer(features))
