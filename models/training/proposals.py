"""The boxes that the head learns on: the same number for every crop, so that none is looped over.

In these proposals, a row that is not `scored` is an empty place until a spare box fills it.
"""

import torch
from torch import Tensor

from models.geometry import OVERLAP, SIDES
from models.network import Features, Network
from models.network.proposer import Proposals, decode
from models.training.batch import Batch
from models.training.overlap import iou

CANDIDATES, MOST_SCORED, LEAST_LOGIT = 256, 30, -3.5
SUPPRESSION_ROUNDS = 8


@torch.no_grad()
def draw_proposals(network: Network, features: Features, batch: Batch) -> Proposals:
    """Return (N, PROPOSALS, ...): what the network would propose, and then spare boxes."""

    def draw(spare: Tensor, dense: Tensor, queries: Tensor | None = None) -> Proposals:
        own = _first_scored(_select(dense, features.cells, batch.pixels.shape[1]), len(spare))
        if queries is not None:
            own = _first_scored(network.trunk.offer(queries, own, MOST_SCORED), len(spare))
        scored = own.scored[:, None]
        return Proposals(torch.where(scored, own.boxes, spare), own.logits * scored, own.scored)

    queries = () if features.queries is None else (features.queries,)
    drawn: Proposals = torch.vmap(draw)(batch.spare, features.dense, *queries)
    return drawn


def _select(dense: Tensor, cells: Tensor, side: int) -> Proposals:
    """Do as `proposer.select`, with a suppression that is all matrices (Zheng et al. 2020)."""
    best, chosen = dense[:, : -len(SIDES)].amax(1).topk(min(CANDIDATES, len(cells)))
    boxes, logits = decode(dense[chosen], cells[chosen])
    boxes = boxes.clamp(0, side)
    hides = (iou(boxes[:, None], boxes) > OVERLAP).triu(1).float()
    kept = likely = best > LEAST_LOGIT
    for _ in range(SUPPRESSION_ROUNDS):
        kept = likely & (kept.float() @ hides == 0)
    return Proposals(boxes, logits, kept)


def _first_scored(proposals: Proposals, places: int) -> Proposals:
    first = proposals.subset((~proposals.scored).byte().argsort(stable=True)[:places])
    return first._replace(scored=first.scored & (first.scored.cumsum(0) <= MOST_SCORED))
