"""What each cell and each proposal should have predicted.

Shapes: A cells, K proposals, G true boxes.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torchvision.ops import box_area, box_iou

from models.network.proposer import Proposals, ScoredBoxes
from models.spec import STRIDES
from models.training.crops import Truth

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


def assign_cells(predicted: ScoredBoxes, cells: Tensor, truth: Truth) -> Targets:
    """Task-aligned assignment (Feng et al. 2021): a box takes the cells that fit it best."""
    objects, ignored = truth.subset(~truth.ignored), truth.subset(truth.ignored)
    classes = predicted.logits.shape[1]
    counted = ~_by_class(_covers(ignored.boxes, cells).float(), ignored.labels, classes).bool()
    if not len(objects.boxes):
        return _background(predicted, counted)

    span = box_area(objects.boxes).sqrt()[:, None] / cells[:, 2]
    suited = (span >= SPAN[0]) | (cells[:, 2] == STRIDES[0])
    suited &= (span < SPAN[1]) | (cells[:, 2] == STRIDES[-1])
    iou = box_iou(objects.boxes, predicted.boxes) * (suited & _covers(objects.boxes, cells))
    fit = predicted.logits.sigmoid().T[objects.labels] * iou**6
    least = fit.topk(min(CELLS_PER_BOX, len(cells))).values[:, -1:]
    iou = iou * (fit >= least)
    owner = iou.argmax(0)
    fit = fit * (iou > 0) * one_hot(owner, len(iou)).T
    # The best cell of each box aims at the best IoU among them, and the others in proportion.
    weight = (fit / fit.amax(1, keepdim=True).clamp(min=1e-30) * iou.amax(1, keepdim=True)).sum(0)
    scores = one_hot(objects.labels[owner], classes) * weight[:, None]
    return Targets(scores, counted | (scores > 0), objects.boxes[owner], weight)


def assign_proposals(proposals: Proposals, refined: ScoredBoxes, truth: Truth) -> Targets:
    """The head's score for a class should be the IoU that its refined box reaches."""
    objects, ignored = truth.subset(~truth.ignored), truth.subset(truth.ignored)
    low = torch.maximum(ignored.boxes[:, None, :2], refined.boxes[:, :2])
    high = torch.minimum(ignored.boxes[:, None, 2:], refined.boxes[:, 2:])
    within = (high - low).clamp(min=0).prod(2) / box_area(refined.boxes).clamp(min=1)
    classes = refined.logits.shape[1]
    counted = _by_class(within, ignored.labels, classes) < 0.5
    if not len(objects.boxes):
        return _background(refined, counted)

    reached = _by_class(box_iou(objects.boxes, refined.boxes), objects.labels, classes)
    scores = reached * (reached >= ACCEPTED_IOU)
    iou, owner = box_iou(objects.boxes, proposals.boxes).max(0)
    least = torch.where(proposals.scored, MOVABLE_IOU, MOVABLE_UNSCORED_IOU)
    return Targets(scores, counted | (scores > 0), objects.boxes[owner], iou * (iou >= least))


def _covers(boxes: Tensor, cells: Tensor) -> Tensor:
    """Return (G, A): whether a cell's centre is in a box, which is widened to hold at least one."""
    centre, half = (boxes[:, 2:] + boxes[:, :2]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    reach = torch.maximum(half[:, None], 0.75 * cells[:, 2:])
    return ((cells[:, :2] - centre[:, None]).abs() < reach).all(2)


def _by_class(values: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Reduce non-negative (G, rows) to (rows, classes): the largest among each class's boxes."""
    best = values.new_zeros(classes, values.shape[1])
    return best.scatter_reduce(0, labels[:, None].expand_as(values), values, "amax").T


def _background(predicted: ScoredBoxes, counted: Tensor) -> Targets:
    scores = torch.zeros_like(predicted.logits)
    return Targets(scores, counted, predicted.boxes, scores[:, 0])
