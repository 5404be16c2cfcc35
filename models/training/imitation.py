"""How far a network's maps are from a mentor's, whatever the two widths."""

from collections.abc import Sequence

import torch
from torch import Tensor

# Added to each channel's variance of 1, so that faint directions of a map explain nothing.
RIDGE = 0.01
# With fewer cells than this for each channel, a map would explain even noise, so it is left out.
LEAST_CELLS = 4


def unexplained(maps: Sequence[Tensor], goals: Sequence[Tensor]) -> Tensor:
    """Sum, over pairs of maps, the share of the goal's variance that no 1×1 convolution can give.

    The best convolution is solved for in each batch, so none is learnt. At the best one the loss is
    flat, so it needs no gradient either.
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
