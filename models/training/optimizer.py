"""Muon for the convolutions and AdamW for the rest: short runs learn more from each crop."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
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

    `torch.optim.Muon` takes no convolutions.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})
        for group in self.param_groups:
            for weight in group["params"]:
                self.state[weight]["velocity"] = torch.zeros_like(weight)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, rate = group["params"], group["lr"]
            grads = [each.grad for each in weights]
            velocities = [self.state[each]["velocity"] for each in weights]
            torch._foreach_lerp_(velocities, grads, 1 - MOMENTUM)
            pushes = [each.flatten(1) for each in torch._foreach_lerp(grads, velocities, MOMENTUM)]
            wide = [each.T if len(each) > each.shape[1] else each for each in pushes]
            updates = orthogonal_apart(wide) if wide[0].is_cpu else orthogonal_together(wide)
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            for weight, update in zip(weights, updates, strict=True):
                upright = update if len(update) == len(weight) else update.T
                weight.sub_(
                    upright.reshape(weight.shape), alpha=rate * 0.2 * update.shape[1] ** 0.5
                )


def orthogonal_apart(matrices: Sequence[Tensor]) -> list[Tensor]:
    with ThreadPoolExecutor(max(1, usable_cores() // torch.get_num_threads())) as executor:
        return list(executor.map(lambda each: _orthogonal(each[None])[0], matrices))


def orthogonal_together(matrices: Sequence[Tensor]) -> list[Tensor]:
    """On a GPU the launches are the cost, and padding with zeros changes no singular value."""
    rows, columns = (max(each.shape[i] for each in matrices) for i in range(2))
    stack = matrices[0].new_zeros(len(matrices), rows, columns)
    views = [stack[i, : len(each), : each.shape[1]] for i, each in enumerate(matrices)]
    torch._foreach_copy_(views, list(matrices))
    stack.copy_(_orthogonal(stack))
    return views


def _orthogonal(stack: Tensor) -> Tensor:
    """Push every singular value of these wide matrices towards 1, in five Newton-Schulz steps."""
    x = stack / stack.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    x = x.bfloat16() if has_fast_bf16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimizers(network: Network, rate: float) -> list[torch.optim.Optimizer]:
    """Each group's `peak` is the rate that the schedule scales."""
    alike: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            hidden = weight.ndim == 4 and not any(fnmatchcase(name, each) for each in NOT_HIDDEN)
            peak = min(TRUNK_RATE * rate, MOST_TRUNK_RATE) if name.startswith("trunk.") else rate
            alike[hidden, peak, WEIGHT_DECAY if weight.ndim > 1 else 0].append(weight)
    convolutions: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for (hidden, peak, decay), weights in alike.items():
        group = {"params": weights, "peak": peak, "lr": peak, "weight_decay": decay}
        (convolutions if hidden else others).append(group)
    return [Muon(convolutions), torch.optim.AdamW(others, betas=(MOMENTUM, 0.99), fused=True)]
