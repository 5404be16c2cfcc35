import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from models.geometry import cell_boxes, cell_grid, correct, describe, hint_names, locate_regions

pytestmark = pytest.mark.parametrize("xp", [np, torch], ids=["NumPy", "PyTorch"])

BOXES = [[0, 0, 40, 80], [100, 100, 260, 260], [50, 50, 550, 350]]
LOGITS = [[2, -2], [0, 1], [0, 0]]


def floats(xp, values):
    return xp.asarray(values, dtype=xp.float32)


def proposals(xp):
    return floats(xp, BOXES), floats(xp, LOGITS), xp.asarray([True, True, False])


def test_cells_run_row_by_row_and_reach_out_in_strides(xp):
    cells = cell_grid(xp, [(2, 2), (1, 1), (1, 1)])
    assert cells[:, :2].tolist() == [[4, 4], [12, 4], [4, 12], [12, 12], [8, 8], [16, 16]]
    boxes = cell_boxes(xp, floats(xp, [[0, 0, math.log(2), 99]] * 6), cells)
    assert_allclose(boxes[4], [-8, -8, 40, 8 + 16 * math.exp(5)], rtol=1e-6)


def test_regions_are_widened_and_go_to_the_map_that_suits_them(xp):
    corners, choice = locate_regions(xp, floats(xp, BOXES))
    assert choice.tolist() == [0, 1, 2]
    assert_allclose(corners, [[-8, -12, 40, 84], [76, 76, 268, 268], [-16, 4, 584, 364]], atol=1e-4)


def test_hints_round_halves_away_from_zero_as_the_kernel_does(xp):
    regions = locate_regions(xp, floats(xp, BOXES))
    regions.corners[0] = floats(xp, [-8, -12, 42, 84])
    hints = describe(xp, proposals(xp), regions)
    assert (hints.dtype, hints.shape[1]) == (xp.float32, len(hint_names(["a", "b"])))
    sizes = [math.log(40 / 64), math.log(80 / 64)]
    assert_allclose(hints[0], [0, -1, -0.5, 1, *sizes, -1, 1, 1, -1], atol=1e-6)
    assert hints[:, 6:8].tolist() == [[-1, 1], [0, 1], [1, 0]]


def test_a_callers_box_takes_the_second_outputs_at_full_trust(xp):
    outputs = floats(xp, [[2, 4, 1, 0, 0, -1, 6, 8, 0, 2, 2, 0]] * 3)
    boxes, logits = correct(xp, proposals(xp), outputs, 0.5)
    assert_allclose(boxes, [[4, 0, 40, 72], [116, 100, 260, 244], [50, 110, 650, 350]])
    assert logits.tolist() == [[3, 0], [1, 3], [6, 8]]
    boxes, _ = correct(xp, proposals(xp), outputs, 0.5, floats(xp, [[50]] * 3))
    assert_allclose(boxes[0], [4, 0, 40, 75])
