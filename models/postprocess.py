"""From the head's boxes in every view to one ranked list of detections.

Shapes: K boxes over all views, D of them kept.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import box_iou, nms

from models.config import CLASSES
from models.detections import Box, Detection, SearchOptions
from models.network.proposer import Proposals
from models.pictures.views import View

# Boxes that overlap this much are one object, and are averaged (Gidaris and Komodakis 2015).
SAME = 0.7
# A box that overlaps a better one less than that only loses score (Bodla et al. 2017).
SOFTNESS = 0.4
LEAST_QUALITY = 0.005
# The head predicts a box's IoU. This line takes that logit to the logit of the box being right.
SLOPE, OFFSET = 1.6, 1.2


def rank(
    views: Sequence[View],
    refined: Sequence[Proposals],
    picture_wh: tuple[int, int],
    query: SearchOptions,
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
    # Merging only lowers a score, so a box that starts under `min_score` is merely a vote.
    wanted = (as_score(qualities) >= min_score) & (qualities > LEAST_QUALITY) & trusted[:, None]

    found = []
    for label, quality, mask in zip(CLASSES, qualities.T * trusted, wanted.T, strict=True):
        if label in query.labels and len(sources := mask.nonzero()[:, 0]):
            kept = sources[nms(boxes[sources], quality[sources], SAME)]
            scores, merged = _merge(boxes, quality, kept)
            rows = zip(kept.tolist(), scores.tolist(), merged.tolist(), strict=True)
            found += [(i, Detection(label, s, Box(*box))) for i, s, box in rows if s >= min_score]
    return sorted(found, key=lambda each: -each[1].score)[: query.max_detections]


def _merge(boxes: Tensor, quality: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (D,) scores and (D, 4) boxes of the `kept` ones, which come best first."""
    overlap = box_iou(boxes[kept], boxes)
    votes = (overlap >= SAME) * (overlap * quality).square()
    merged = votes @ boxes / votes.sum(1, keepdim=True)
    crowding = overlap[:, kept].triu(1).amax(0)
    softened = quality[kept] * torch.exp(-crowding.square() / SOFTNESS)
    return as_score(softened), merged.round(decimals=1)


def as_score(quality: Tensor) -> Tensor:
    return (SLOPE * quality.logit() + OFFSET).sigmoid().round(decimals=4)
