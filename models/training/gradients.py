"""One step's gradients, computed in a way that suits the device."""

import copy
import itertools
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from models import heap
from models.hardware import usable_cores
from models.network import Network
from models.training.batch import Batch
from models.training.crops import Crops
from models.training.distributed import Group
from models.training.loader import load_batches
from models.training.losses import compute_losses

# BatchNorm needs about this many crops to see.
LEAST_SHARD = 4
RANDOM_POOLING = ("mixed", "stochastic")

Judge = Callable[[Network, Batch], dict[str, Tensor]]


class Gradients(NamedTuple):
    """One for each trainable weight, with the losses and the number of crops behind them."""

    values: list[Tensor]
    losses: dict[str, float]
    crops: int


def trainable(network: Network) -> list[Tensor]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def gradient_stream(
    network: Network, mentor: Network | None, crops: Crops, batch: int, first: int, group: Group
) -> Generator[Gradients, None, None]:
    """Yield the gradients of each step from `first` on, at the weights of that moment."""
    judge = partial(compute_losses, mentor=mentor)
    if group.device.type == "cpu" and group.size == 1:
        yield from _sharded(network, judge, crops, batch, first)
        return
    alone = _Losses(network, judge)
    objective = DistributedDataParallel(alone) if group.size > 1 else alone
    for loaded in load_batches(crops, (batch + group.rank) // group.size, first, group):
        network.zero_grad()
        losses = objective(loaded)
        torch.stack(list(losses.values())).sum().backward()
        values = [cast(Tensor, weight.grad) for weight in trainable(network)]
        count = int(group.total(len(loaded.pixels)))
        yield Gradients(values, {k: v.item() for k, v in losses.items()}, count)


class _Losses(nn.Module):
    """Both stages as one forward pass, whose gradients DistributedDataParallel then averages."""

    def __init__(self, network: Network, judge: Judge) -> None:
        super().__init__()
        self.network, self.judge = network, judge

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.judge(self.network, batch)


def _sharded(
    network: Network, judge: Judge, crops: Crops, batch: int, first: int
) -> Iterator[Gradients]:
    """Give each core its own crops. Sharing every small layer among cores is about half as fast."""
    heap.share_between_threads()
    heap.keep_freed()
    cores, before = usable_cores(), torch.get_num_threads()
    shards = max(1, min(cores, batch // LEAST_SHARD))
    # Threads would take torch's random numbers in no fixed order.
    threads = 1 if network.spec.config.pooling in RANDOM_POOLING else shards
    # Replicas share the weights, but not BatchNorm's running statistics.
    shared = {id(weight): weight for weight in network.parameters()}
    replicas = [network, *(copy.deepcopy(network, dict(shared)) for _ in range(shards - 1))]

    def work(step: int, shard: int) -> Gradients:
        own = crops[step, shard, (batch + shard) // shards]
        return _differentiate(replicas[shard], judge, own)

    torch.set_num_threads(cores // threads)
    try:
        with ThreadPoolExecutor(threads) as executor:
            for step in itertools.count(first):
                parts = list(executor.map(work, [step] * shards, range(shards)))
                values = [
                    sum(each[1:], each[0]) / shards
                    for each in zip(*(p.values for p in parts), strict=True)
                ]
                yield Gradients(values, parts[0].losses, sum(part.crops for part in parts))
    finally:
        torch.set_num_threads(before)


def _differentiate(network: Network, judge: Judge, batch: Batch) -> Gradients:
    losses = judge(network, batch)
    values = torch.autograd.grad(torch.stack(list(losses.values())).sum(), trainable(network))
    return Gradients(list(values), {k: v.item() for k, v in losses.items()}, len(batch.pixels))
