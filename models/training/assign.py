"""What each cell and each proposal should have predicted, for all crops at once.

Shapes: N crops, R rows in each, which are its cells or proposals, G true boxes, C classes. A true
box is compared with the rows of its own crop alone, which gives (G, R).
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.network.proposer import Proposals, ScoredBoxes
from models.spec import STRIDES
from models.training.batch import Truth
from models.training.overlap import area, iou, shared_area

CELLS_PER_BOX = 10
# Each map answers for boxes whose mean side spans this many of its cells.
SPAN = (2.5, 12.0)
# The head moves a proposal towards a box that it overlaps this much, and accepts it from 0.5.
MOVABLE_IOU, MOVABLE_UNSCORED_IOU, ACCEPTED_IOU = 0.4, 0.3, 0.5


class Targets(NamedTuple):
    """For each row: the scores to give, which of them count, the box to reach, and its weight."""

    scores: Tensor
    counted: Tensor
    boxes: Tensor
    weight: Tensor


@torch.no_grad()
def assign_cells(predicted: ScoredBoxes, cells: Tensor, truth: Truth) -> Targets:
    """Task-aligned assignment (Feng et al. 2021): a box takes the cells that fit it best."""
    shape, ignored = predicted.logits.shape, truth.ignored[:, None]
    covered = _covers(truth.boxes, cells)
    counted = _by_class((covered & ignored).float(), truth, shape) == 0

    suited = suits(area(truth.boxes)[:, None], cells[:, 2])
    overlap = _overlaps(truth, predicted.boxes) * (suited & covered)
    fit = predicted.logits[truth.crops, :, truth.labels].sigmoid() * overlap**6
    least = fit.topk(min(CELLS_PER_BOX, len(cells))).values[:, -1:]
    overlap = overlap * (fit >= least)
    _, boxes, owned = _match(overlap, truth, shape[0])
    fit = fit * owned
    # The best cell of each box aims at the best IoU among them, and the others in proportion.
    aim = fit / fit.amax(1, keepdim=True).clamp(min=1e-30) * overlap.amax(1, keepdim=True)
    scores = _by_class(aim, truth, shape)
    return Targets(scores, counted | (scores > 0), boxes, scores.amax(2))


@torch.no_grad()
def assign_proposals(proposals: Proposals, refined: ScoredBoxes, truth: Truth) -> Targets:
    """The head's score for a class should be the IoU that its refined box reaches."""
    shape, own = refined.logits.shape, refined.boxes[truth.crops]
    within = shared_area(truth.boxes[:, None], own) / area(own).clamp(min=1)
    counted = _by_class(within * truth.ignored[:, None], truth, shape) < 0.5
    reached = _by_class(_overlaps(truth, refined.boxes), truth, shape)
    scores = reached * (reached >= ACCEPTED_IOU)
    overlap, boxes, _ = _match(_overlaps(truth, proposals.boxes), truth, shape[0])
    least = torch.where(proposals.scored, MOVABLE_IOU, MOVABLE_UNSCORED_IOU)
    return Targets(scores, counted | (scores > 0), boxes, overlap * (overlap >= least))


def suits(areas: Tensor, strides: Tensor) -> Tensor:
    """Return whether the map of each stride answers for a box of each area."""
    span = areas.sqrt() / strides
    fine_enough = (span >= SPAN[0]) | (strides == STRIDES[0])
    return fine_enough & ((span < SPAN[1]) | (strides == STRIDES[-1]))


def _overlaps(truth: Truth, boxes: Tensor) -> Tensor:
    """Return the (G, R) IoU with (N, R, 4) boxes, which is 0 for an ignored box."""
    return iou(truth.boxes[:, None], boxes[truth.crops]) * ~truth.ignored[:, None]


def _covers(boxes: Tensor, cells: Tensor) -> Tensor:
    """Return (G, R): whether a cell's centre is in a box, which is widened to hold at least one."""
    centre, half = (boxes[:, 2:] + boxes[:, :2]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    reach = torch.maximum(half[:, None], 0.75 * cells[:, 2:])
    across, down = ((cells[:, :2] - centre[:, None]).abs() < reach).unbind(2)
    return across & down


def _match(overlap: Tensor, truth: Truth, crops: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return each row's (N, R) best overlap, that (N, R, 4) box, and (G, R) whether it is this."""
    best = _largest(overlap, truth.crops, crops)
    number = torch.arange(1, len(overlap) + 1, device=overlap.device)[:, None]
    owner = _largest(number * ((overlap == best[truth.crops]) & (overlap > 0)), truth.crops, crops)
    return best, pad(truth.boxes, (0, 0, 1, 0))[owner], owner[truth.crops] == number


def _by_class(values: Tensor, truth: Truth, shape: torch.Size) -> Tensor:
    """Reduce (G, R) to the (N, R, C) `shape`: the largest among a crop's boxes of a class."""
    crops, rows, classes = shape
    best = _largest(values, truth.crops * classes + truth.labels, crops * classes)
    return best.view(crops, classes, rows).mT


def _largest(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Reduce non-negative (G, R) to (count, R), by the group that each of the G is in."""
    best = values.new_zeros(count, values.shape[1])
    return best.scatter_reduce_(0, groups[:, None].expand_as(values), values, "amax")
