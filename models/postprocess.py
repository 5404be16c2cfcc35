"""From the head's boxes in every view to one ranked list of detections."""

from collections.abc import Sequence

import torch
from torchvision.ops import batched_nms

from models.config import CLASSES
from models.detections import Box, Detection, Query
from models.network.proposer import Proposals
from models.views import View

OVERLAP = 0.55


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
    boxes = torch.cat([view.to_picture(each.boxes) for view, each in pairs])
    boxes = boxes.double().round(decimals=1)
    trusted = torch.cat([view.trusts(each.boxes, picture_wh) for view, each in pairs])
    trusted &= (boxes[:, 2:] > boxes[:, :2]).all(1)

    scores = torch.cat([each.logits for each in refined]).sigmoid().double().round(decimals=4)
    wanted = torch.tensor([label in query.labels for label in CLASSES])
    source, label = ((scores >= min_score) & wanted & trusted[:, None]).nonzero(as_tuple=True)
    boxes, scores = boxes[source], scores[source, label]
    kept = batched_nms(boxes, scores, label, OVERLAP)[: min(query.max_detections, len(boxes))]
    rows = zip(*(each[kept].tolist() for each in (source, label, scores, boxes)), strict=True)
    return [(i, Detection(CLASSES[c], score, Box(*box))) for i, c, score, box in rows]
