"""`python -m scripts.prune DATA --model MODEL --keep SHARE --out FILE`: narrow MobileNet.

Of the inner channels, those go that cost the least loss for the time that they take. The layer that
read them is refitted by least squares to the channels that stay (Kurtic et al. 2023), so little is
lost, and a stage of training wins that back.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.network import Network
from models.network.trunks import mobilenet
from models.training.batch import Batch
from models.training.crops import Crops
from models.training.losses import compute_losses

BATCHES, BATCH, SIDE = 40, 6, 320
# Widths stay multiples of the widest vector.
STEP = 16
# Beside a 1×1 convolution's multiplication, what a depthwise one and writing a value each cost.
DEPTHWISE_COST, VALUE_COST = 5, 16
DAMPING = 1e-4


class Reader:
    """A 1×1 convolution, with any norm after it, and its outputs' summed squared gradients."""

    def __init__(self, conv: Any, norm: Any = None) -> None:
        self.conv, self.norm, self.fisher = conv, norm, torch.zeros(len(conv.weight))
        conv.register_forward_hook(self._watch)

    def weighted(self) -> Tensor:
        """Return the weights, each output's scaled by how much the loss depends on it."""
        weight: Tensor = self.conv.weight if self.norm else self.conv.folded_weight()
        return weight.flatten(1) * self.fisher.sqrt()[:, None]

    def refit(self, kept: Tensor, mixing: Tensor) -> None:
        fitted = self.conv.weight.flatten(1) @ mixing
        self.conv.weight[:, kept, 0, 0] = fitted[:, :-1]
        if self.norm:
            self.norm.running_mean -= fitted[:, -1]
        else:
            self.conv.bias += fitted[:, -1] * self.conv.scale.flatten()

    def _watch(self, _conv: nn.Module, _given: Any, output: Tensor) -> None:
        def add(gradient: Tensor) -> None:
            self.fisher += gradient.float().square().sum((0, 2, 3))

        output.register_hook(add)


class Layer:
    """Channels that can go, each of which `cost`s so many multiplications for a cell.

    `moments` sums the outer products of the cells that its readers saw, each with a 1 appended.
    """

    def __init__(self, readers: list[Reader], cost: int) -> None:
        self.readers, self.cost, self.width = readers, cost, readers[0].conv.weight.shape[1]
        self.moments = torch.zeros(self.width + 1, self.width + 1, dtype=torch.double)
        readers[0].conv.register_forward_pre_hook(self._watch)

    @property
    def channel_time(self) -> float:
        return self.cost * float(self.moments[-1, -1])

    def removals(self) -> Iterator[tuple[float, Tensor]]:
        """Yield the loss that each further step costs for the time it saves, and what it keeps."""
        weight = torch.cat([each.weighted() for each in self.readers]).double()
        inverse = (self._damped() / self.moments[-1, -1]).inverse()[:-1, :-1]
        kept, loss = torch.ones(self.width, dtype=torch.bool), 0.0
        for left in range(self.width - 1, STEP - 1, -1):
            losses = torch.where(kept, weight.square().sum(0) / inverse.diag(), torch.inf)
            gone = losses.argmin()
            column = inverse[gone] / inverse[gone, gone]
            weight = weight - weight[:, gone, None] * column
            inverse = inverse - inverse[:, gone, None] * column
            kept[gone], loss = False, loss + float(losses[gone])
            if not left % STEP:
                yield loss / (STEP * self.channel_time), kept.nonzero()[:, 0]
                loss = 0

    def refit(self, kept: Tensor) -> None:
        """Move to the kept channels, and to the bias, what they can tell of the others."""
        moments, stay = self._damped(), torch.cat([kept, torch.tensor([-1])])
        mixing = torch.linalg.solve(moments[stay][:, stay], moments[stay, :-1]).T.float()
        for reader in self.readers:
            reader.refit(kept, mixing)

    def _watch(self, _conv: nn.Module, given: tuple[Tensor]) -> None:
        # Autocast would multiply anything less precise in bf16.
        cells = pad(given[0].detach().double().movedim(1, 3).flatten(0, 2), (0, 1), value=1)
        self.moments += cells.T @ cells

    def _damped(self) -> Tensor:
        spread = self.moments.diag()[:-1]
        return self.moments + pad(DAMPING * (spread + spread.median()), (0, 1)).diag()


class Gate:
    """The first convolution of a squeeze and excitation. It takes what goes at its mean."""

    def __init__(self, conv: Any) -> None:
        self.conv, self.seen = conv, list[Tensor]()
        conv.register_forward_pre_hook(lambda _, given: self.seen.append(given[0].detach()))

    def refit(self, kept: Tensor) -> None:
        gone = torch.cat(self.seen).float().mean(0).flatten().index_fill(0, kept, 0)
        self.conv.bias += self.conv.weight.flatten(1) @ gone


def prune(checkpoint: Checkpoint, batches: Iterable[Batch], keep: float) -> Checkpoint:
    """Return it with the channels that take `keep` of the time of all that could go."""
    network: Any = Network.load(checkpoint).eval().requires_grad_()
    body, pyramid = network.trunk.body, network.pyramid
    blocks, last = mobilenet.inverted_residuals(body), body.blocks[-1][0].conv
    entries = [pyramid.lateral[-1], *([pyramid.context.reduce] if pyramid.context else [])]
    last_cost = last.weight.shape[1] + VALUE_COST + sum(len(conv.weight) for conv, _ in entries)
    layers = [Layer([Reader(block.conv_pwl)], _cost(block)) for block in blocks]
    layers.append(Layer([Reader(*each) for each in entries], last_cost))
    gates = {i: Gate(b.se.excite[0]) for i, b in enumerate(blocks) if hasattr(b.se, "excite")}
    for batch in batches:
        loss = torch.stack(list(compute_losses(network, batch).values())).sum()
        torch.autograd.grad(loss, blocks[0].conv_pwl.bias)

    with torch.no_grad():
        kept = _choose(layers, keep)
        for layer, channels in zip(layers, kept, strict=True):
            layer.refit(channels)
        for i, gate in gates.items():
            gate.refit(kept[i])
    for block, channels in zip(blocks, kept, strict=False):
        mobilenet.narrow_block(block, channels)
    mobilenet.narrow_outputs(last, kept[-1])
    for conv, _ in entries:
        mobilenet.narrow_inputs(conv, kept[-1])
    config = replace(checkpoint.spec.config, inner_widths=tuple(map(len, kept)))
    return Checkpoint(replace(checkpoint.spec, config=config), network.weights())


def _cost(block: Any) -> int:
    before = (block.conv_pw.weight.shape[1] + VALUE_COST) * block.conv_dw.stride**2
    depthwise = DEPTHWISE_COST * block.conv_dw.weight[0].numel() + VALUE_COST
    return int(before + depthwise + len(block.conv_pwl.weight))


def _choose(layers: list[Layer], keep: float) -> list[Tensor]:
    """Take the cheapest next step of any layer, until enough time is saved."""
    kept = [torch.arange(layer.width) for layer in layers]
    steps = [layer.removals() for layer in layers]
    offers = [next(each) for each in steps]

    def time() -> float:
        return sum(layer.channel_time * len(each) for layer, each in zip(layers, kept, strict=True))

    goal = keep * time()
    while time() > goal and any(price < torch.inf for price, _ in offers):
        i = min(range(len(layers)), key=lambda i: offers[i][0])
        kept[i], offers[i] = offers[i][1], next(steps[i], (torch.inf, offers[i][1]))
    return kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="training photos")
    parser.add_argument("--model", required=True)
    parser.add_argument("--keep", type=float, required=True, help="from 0 to 1")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    start = Checkpoint.load(options.model)
    data = read_dataset(options.data, classes=start.spec.classes)
    crops = Crops(data, SIDE, seed=[0], cache_bytes=0)
    pruned = prune(start, (crops[step, 0, BATCH] for step in range(BATCHES)), options.keep)
    print("Inner widths:", *pruned.spec.config.inner_widths)
    pruned.save(options.out)
