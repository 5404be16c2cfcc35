"""One batch through both stages, to the four losses."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import generalized_box_iou_loss

from models.backends import Quota
from models.backends.devices import has_fast_bf16
from models.network import Features, Network
from models.network.proposer import Bounds, Proposals, ScoredBoxes, decode
from models.training.assign import Targets, assign_cells, assign_proposals
from models.training.crops import Batch, Truth

# The head sees this many boxes a crop. Those beyond the proposer's stand for a caller's boxes.
PROPOSALS, SCORED = 40, Quota(most=30, least_logit=-3.5)
UNSCORED_WEIGHT = 0.3
# A cube is flat where boxes barely meet, so some plain GIoU loss stays to draw them together.
PLAIN_WEIGHT, CUBED_WEIGHT = 0.8, 2.4


def compute_losses(network: Network, batch: Batch) -> dict[str, Tensor]:
    with _autocast(batch.pixels.device):
        features = network(batch.pixels)
    predicted, cells = decode(features.dense, features.cells), features.cells
    with torch.no_grad():
        crops = zip(*predicted, batch.truths, strict=True)
        targets = _join([assign_cells(ScoredBoxes(*each), cells, truth) for *each, truth in crops])
    losses = _proposer_losses(ScoredBoxes(*(field.flatten(0, 1) for field in predicted)), targets)
    proposals = draw_proposals(network, features, batch)
    return losses | head_losses(network, features, proposals, batch.truths)


@torch.no_grad()
def draw_proposals(network: Network, features: Features, batch: Batch) -> list[Proposals]:
    side, rng = batch.pixels.shape[1], np.random.default_rng(batch.seed)
    bounds = Bounds.of((side, side), SCORED, batch.pixels.device)
    return [
        _fill(network.propose(features, i, bounds), truth, side, rng)
        for i, truth in enumerate(batch.truths)
    ]


def head_losses(
    network: Network, features: Features, proposals: Sequence[Proposals], truths: Sequence[Truth]
) -> dict[str, Tensor]:
    """Plain cross-entropy, so that the scores which leave the model are calibrated, and GIoU."""
    with _autocast(features.dense.device):
        pooled = network.head.pool(features.maps, proposals)
        refined = network.refine(pooled, proposals, features.queries)
    with torch.no_grad():
        crops = map(ScoredBoxes, *(field.split(PROPOSALS) for field in refined))
        targets = _join(list(map(assign_proposals, proposals, crops, truths)))
    emphasis = torch.where(torch.cat([each.scored for each in proposals]), 1, UNSCORED_WEIGHT)
    weight = targets.weight * emphasis
    total = weight.sum().clamp(min=4)
    entropy = _cross_entropy(refined, targets) * targets.counted * emphasis[:, None]
    return {
        "score": 0.5 * entropy.sum() / total,
        "box": _box_loss(refined, targets.boxes, weight) / total,
    }


def _proposer_losses(predicted: ScoredBoxes, targets: Targets) -> dict[str, Tensor]:
    """Quality focal loss (Li et al. 2020) and GIoU."""
    focus = (predicted.logits.sigmoid() - targets.scores).square() * targets.counted
    total = targets.weight.sum().clamp(min=4)
    return {
        "proposal score": (_cross_entropy(predicted, targets) * focus).sum() / total,
        "proposal box": _box_loss(predicted, targets.boxes, targets.weight) / total,
    }


def _autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device))


def _cross_entropy(predicted: ScoredBoxes, targets: Targets) -> Tensor:
    return binary_cross_entropy_with_logits(predicted.logits, targets.scores, reduction="none")


def _box_loss(predicted: ScoredBoxes, boxes: Tensor, weight: Tensor) -> Tensor:
    rows = weight.nonzero()[:, 0]
    return (_looseness(predicted.boxes[rows], boxes[rows]) * weight[rows]).sum()


def _looseness(predicted: Tensor, boxes: Tensor) -> Tensor:
    """GIoU loss, mostly cubed (He et al. 2021), so that boxes which nearly fit pull hardest."""
    plain: Tensor = generalized_box_iou_loss(predicted, boxes)
    return PLAIN_WEIGHT * plain + CUBED_WEIGHT * (1 - (1 - plain).clamp(min=0) ** 3)


def _join(targets: Sequence[Targets]) -> Targets:
    return Targets(*(torch.cat(field) for field in zip(*targets, strict=True)))


def _fill(scored: Proposals, truth: Truth, side: int, rng: Generator) -> Proposals:
    """Top the proposals up with unscored boxes: loose ones around objects, and random ones."""
    count = PROPOSALS - len(scored.boxes)
    centre = side * rng.random((count, 2))
    half = 4 * (side / 8) ** (0.7 * rng.random((count, 1)) + 0.3 * rng.random((count, 2)))
    boxes = np.hstack([centre - half, centre + half])

    objects = truth.boxes[~truth.ignored].cpu().numpy()
    if len(objects):
        around = rng.choice(objects, min(2 * count // 3, 6 * len(objects)))
        slack = np.maximum(rng.normal(0.05, 0.15, around.shape), -0.35)
        size = around[:, 2:] - around[:, :2]
        boxes[: len(around)] = around + slack * np.hstack([-size, size])
    return scored.plus(scored.boxes.new_tensor(boxes.clip(0, side)))
