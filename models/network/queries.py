"""DETR's answers as proposals, and as hints to the head about any box near one of them.

Shapes: Q queries, K boxes.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou

from models.config import CLASSES

STATE = 256
# Whether the box is a query's, its overlap with the nearest, and that one's logits, sides, state.
QUERY_HINTS = 2 + len(CLASSES) + 4 + STATE
# DETR says 0.999 of a box whose IoU is 0.9. This line takes its logits near to the IoU's.
SLOPE, OFFSET = 0.45, -1.2
LEAST_CHANCE = 0.01


class Queries(NamedTuple):
    """One image's queries that may be a person or a car, likeliest first."""

    boxes: Tensor
    logits: Tensor
    states: Tensor

    @classmethod
    def read(cls, outputs: Tensor, size_wh: tuple[int, int]) -> "Queries":
        """Take one image's (Q, classes + 4 + 256) outputs of `Detr`."""
        best, order = outputs[:, : len(CLASSES)].amax(1).sort(descending=True)
        likely = outputs[order[best > LEAST_CHANCE]]
        chances, shares, states = likely.split([len(CLASSES), 4, STATE], 1)
        boxes = box_convert(shares, "cxcywh", "xyxy").clamp(0, 1) * shares.new_tensor(size_wh * 2)
        return cls(boxes, SLOPE * chances.logit(1e-5) + OFFSET, states)

    def describe(self, boxes: Tensor) -> Tensor:
        """Return (K, QUERY_HINTS). All are zero for a box that no query overlaps."""
        if not len(self.boxes):
            return boxes.new_zeros(len(boxes), QUERY_HINTS)
        overlap, nearest = box_iou(boxes, self.boxes).nan_to_num(0).max(1, keepdim=True)
        nearest = nearest[:, 0]
        size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1).repeat(1, 2)
        sides = (4 * (self.boxes[nearest] - boxes) / size).clamp(-3, 3)
        about = torch.cat([self.logits[nearest] / 2, sides, self.states[nearest] / 4], 1)
        return torch.cat([overlap > 0.999, overlap, about * overlap.sqrt()], 1)
