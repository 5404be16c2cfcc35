"""Learning from a larger network, the mentor, which looks at the same crops.

Labels say little about each photo. A mentor's maps say something about every cell of every crop,
and so carry over what it learnt from photos that the run does not have.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from models.backends.torch import TorchBackend
from models.checkpoint import Checkpoint
from models.errors import InputError
from models.network import Features, Network
from models.network.classes import with_classes
from models.network.proposer import decode
from models.training.assign import Targets
from models.training.frozen import share_trunk, trunk_ranges
from models.training.options import TrainingOptions

# Below this score, a mentor's box was not trained and means little.
LEAST_SCORE = 0.1
# Added to each channel's variance of 1, so that faint directions of a map explain nothing.
RIDGE = 0.01
# With fewer cells than this for each channel, a map would explain even noise, so it is left out.
LEAST_CELLS = 4


def load_mentor(
    options: TrainingOptions, classes: Sequence[str], device: torch.device
) -> Network | None:
    if not options.imitate:
        return None
    checkpoint = Checkpoint.load(options.imitate)
    if unknown := [name for name in classes if name not in checkpoint.spec.classes]:
        raise InputError(f"the model to --imitate does not know {', '.join(unknown)}")
    served = TorchBackend("", with_classes(checkpoint, classes), str(device), 0, options.detr)
    if served.network.trunk.frozen:
        share_trunk(served.network, trunk_ranges(checkpoint.ranges), device)
    return served.network


def imitation_targets(mentor: Features) -> Targets:
    boxes, logits = decode(mentor.dense, mentor.cells)
    scores = logits.sigmoid()
    best = scores.amax(2)
    return Targets(scores, torch.ones_like(scores), boxes, best * (best > LEAST_SCORE))


def unexplained(maps: Sequence[Tensor], goals: Sequence[Tensor]) -> Tensor:
    """Sum, over pairs of maps, the share of the goal's variance that no 1×1 convolution can give.

    The best convolution is solved for in each batch, so none is learnt, whatever the two widths.
    At the best one the loss is flat, so it needs no gradient either.
    """
    shares = [maps[0].new_zeros((), dtype=torch.float)]
    for own, goal in zip(maps, goals, strict=True):
        if own[:, 0].numel() < LEAST_CELLS * own.shape[1]:
            continue
        own, goal = _standardised(own), _standardised(goal)
        with torch.no_grad():
            ridge = RIDGE * len(own) * torch.eye(own.shape[1], device=own.device)
            best = torch.linalg.solve_ex(own.T @ own + ridge, own.T @ goal).result
        shares.append(torch.nn.functional.mse_loss(own @ best, goal))
    return torch.stack(shares).sum()


def _standardised(features: Tensor) -> Tensor:
    """Turn (N, C, H, W) into a row for each cell, in which each channel has a variance of 1."""
    rows = features.permute(0, 2, 3, 1).flatten(0, 2).float()
    variance, mean = torch.var_mean(rows, 0)
    # A channel that is nearly always off would otherwise be all spikes.
    return (rows - mean) * (variance + 0.01 * variance.mean() + 1e-12).rsqrt()
