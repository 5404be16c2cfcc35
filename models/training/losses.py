"""One batch through both stages, to the losses."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from models.backends.devices import has_fast_bf16
from models.network import Features, Network
from models.network.proposer import Proposals, ScoredBoxes, decode
from models.training.assign import Targets, assign_cells, assign_proposals
from models.training.batch import Batch, Truth
from models.training.imitation import unexplained
from models.training.mentor import Lesson, imitation_targets, watch
from models.training.overlap import looseness
from models.training.proposals import draw_proposals

UNSCORED_WEIGHT = 0.3
# The weights of what is imitated: each of the pyramid's maps, each of the trunk's, and the answers.
PYRAMID_WEIGHT, TRUNK_WEIGHT, SCORE_WEIGHT, BOX_WEIGHT = 2.0, 2.0, 2.0, 1.0


def compute_losses(
    network: Network, batch: Batch, mentor: Network | None = None
) -> dict[str, Tensor]:
    """With a `mentor`, the network also learns to see in each crop what that one sees."""
    with _autocast(batch.pixels.device):
        features = network(batch.pixels)
    predicted = decode(features.dense, features.cells)
    score, box = dense_losses(predicted, assign_cells(predicted, features.cells, batch.truth))
    losses = {"proposal score": score, "proposal box": box}
    losses |= head_losses(network, features, draw_proposals(network, features, batch), batch.truth)
    if mentor:
        losses |= _imitation_losses(features, predicted, watch(mentor, batch.pixels))
    return losses


def dense_losses(predicted: ScoredBoxes, targets: Targets) -> tuple[Tensor, Tensor]:
    """Quality focal loss (Li et al. 2020) for the scores, and the boxes' looseness."""
    focus = (predicted.logits.sigmoid() - targets.scores).square() * targets.counted
    total = targets.weight.sum().clamp(min=4)
    return (
        (_cross_entropy(predicted, targets) * focus).sum() / total,
        (looseness(predicted.boxes, targets.boxes) * targets.weight).sum() / total,
    )


def head_losses(
    network: Network, features: Features, proposals: Proposals, truth: Truth
) -> dict[str, Tensor]:
    """Plain cross-entropy, so that the scores which leave the model are calibrated."""
    refined = _refine(network, features, proposals)
    targets = assign_proposals(proposals, refined, truth)
    emphasis = torch.where(proposals.scored, 1, UNSCORED_WEIGHT)
    weight = targets.weight * emphasis
    total = weight.sum().clamp(min=4)
    entropy = _cross_entropy(refined, targets) * targets.counted * emphasis[..., None]
    return {
        "score": 0.5 * entropy.sum() / total,
        "box": (looseness(refined.boxes, targets.boxes) * weight).sum() / total,
    }


def _refine(network: Network, features: Features, proposals: Proposals) -> ScoredBoxes:
    rows = Proposals(*(field.flatten(0, 1) for field in proposals))
    advice: tuple[Tensor, ...] = ()
    crops, places = proposals.scored.shape
    if features.queries is not None:
        advise = torch.vmap(network.trunk.advise, (0, 0, None))
        advice = advise(features.queries, proposals.boxes, network.training)
    owners = torch.arange(crops * places, device=rows.boxes.device) // places
    with _autocast(rows.boxes.device):
        pooled = network.head.pool(features.maps, rows.boxes, owners)
        refined = network.head(pooled, rows, *(each.flatten(0, 1) for each in advice))
    return ScoredBoxes(*(field.unflatten(0, (crops, places)) for field in refined))


def _imitation_losses(own: Features, predicted: ScoredBoxes, theirs: Lesson) -> dict[str, Tensor]:
    score, box = dense_losses(predicted, imitation_targets(theirs, predicted, own.cells))
    return {
        "imitated pyramid": PYRAMID_WEIGHT * unexplained(own.maps, theirs.maps),
        "imitated trunk": TRUNK_WEIGHT * unexplained(own.trunk_maps[1:], theirs.trunk_maps),
        "imitated score": SCORE_WEIGHT * score,
        "imitated box": BOX_WEIGHT * box,
    }


def _autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device))


def _cross_entropy(predicted: ScoredBoxes, targets: Targets) -> Tensor:
    return binary_cross_entropy_with_logits(predicted.logits, targets.scores, reduction="none")
