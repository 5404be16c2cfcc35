"""From the head's boxes in every view to one ranked list of detections.

Shapes: K boxes over all views, D of them kept.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import box_iou, nms

from models.config import CLASSES
from models.detections import Box, Detection, Query
from models.network.proposer import Proposals
from models.views import View

# Boxes that overlap this much are one object, and are averaged (Gidaris and Komodakis 2015).
SAME = 0.7
# A box that overlaps a better one less than that only loses score (Bodla et al. 2017).
SOFTNESS = 0.4
LEAST_QUALITY = 0.005
# The head predicts a box's IoU. This line takes that logit to the logit of the box being right.
SLOPE, OFFSET = 1.0, 0.0


def rank(
    views: Sequence[View],
    refined: Sequence[Proposals],
    picture_wh: tuple[int, int],
    query: Query,
    min_score: float,
) -> list[tuple[int, Detection]]:
    """Return detections by falling score, each with the index of the proposal that it came from."""
    if not views:
        return []
    pairs = list(zip(views, refined, strict=True))
    boxes = torch.cat([view.to_picture(each.boxes) for view, each in pairs]).double()
    trusted = torch.cat([view.trusts(each.boxes, picture_wh) for view, each in pairs])
    trusted &= (boxes[:, 2:] - boxes[:, :2] > 0.2).all(1)  # Rounding must leave an area.
    qualities = torch.cat([each.logits for each in refined]).sigmoid().double()

    found = []
    for label, quality in zip(CLASSES, qualities.T, strict=True):
        sources = ((quality > LEAST_QUALITY) & trusted).nonzero()[:, 0]
        if label in query.labels and len(sources):
            kept, scores, merged = _merge(boxes[sources], quality[sources])
            rows = zip(sources[kept].tolist(), scores.tolist(), merged.tolist(), strict=True)
            found += [(i, Detection(label, s, Box(*box))) for i, s, box in rows if s >= min_score]
    return sorted(found, key=lambda each: -each[1].score)[: query.max_detections]


def _merge(boxes: Tensor, quality: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the (D,) indices and scores, and the (D, 4) boxes, of one class's objects."""
    kept = nms(boxes, quality, SAME)
    overlap = box_iou(boxes[kept], boxes)
    votes = (overlap >= SAME) * (overlap * quality).square()
    merged = votes @ boxes / votes.sum(1, keepdim=True)
    crowding = box_iou(merged, merged).triu(1).amax(0)
    softened = quality[kept] * torch.exp(-crowding.square() / SOFTNESS)
    scores = (SLOPE * softened.logit() + OFFSET).sigmoid()
    return kept, scores.round(decimals=4), merged.round(decimals=1)
