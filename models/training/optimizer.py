"""Muon for the convolutions and AdamW for the rest: short runs learn more from each crop."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor

from models.backends.devices import has_fast_bf16
from models.hardware import usable_cores
from models.network import Network

# A trunk's norms are frozen, so above this rate its activations can grow without bound.
TRUNK_RATE, MOST_TRUNK_RATE = 0.7, 0.0015
WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
# These convolutions make predictions, not features. A gate sees one vector a crop: too few for
# its gradient to fill a matrix. Depthwise filters are no one matrix.
NOT_HIDDEN = ("proposer.towers.?.2.*", "*.excite.*", "*.conv_dw.*")


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al. 2024), at AdamW's step size.

    `torch.optim.Muon` takes no convolutions. Each group holds one weight.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})
        for group in self.param_groups:
            (weight,) = group["params"]
            self.state[weight]["velocity"] = torch.zeros_like(weight)

    def step(self) -> None:  # type: ignore[override]
        with ThreadPoolExecutor(max(1, usable_cores() // torch.get_num_threads())) as executor:
            list(executor.map(self._update, self.param_groups))

    @torch.no_grad()
    def _update(self, group: dict[str, Any]) -> None:
        (weight,) = group["params"]
        velocity = self.state[weight]["velocity"].lerp_(weight.grad, 1 - MOMENTUM)
        update = _orthogonal(weight.grad.lerp(velocity, MOMENTUM).flatten(1))
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update.view(weight.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 with five Newton-Schulz steps."""
    tall = len(matrix) > matrix.shape[1]
    x = (matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-12)
    x = x.bfloat16() if has_fast_bf16(x.device) else x
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).contiguous()


def make_optimizers(network: Network, rate: float) -> list[torch.optim.Optimizer]:
    """Each group's `peak` is the rate that the schedule scales."""
    convolutions: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            peak = min(TRUNK_RATE * rate, MOST_TRUNK_RATE) if name.startswith("trunk.") else rate
            decay = WEIGHT_DECAY if weight.ndim > 1 else 0
            group = {"params": [weight], "peak": peak, "lr": peak, "weight_decay": decay}
            hidden = weight.ndim == 4 and not any(fnmatchcase(name, each) for each in NOT_HIDDEN)
            (convolutions if hidden else others).append(group)
    return [Muon(convolutions), torch.optim.AdamW(others, betas=(MOMENTUM, 0.99), fused=True)]
