"""`python -m benchmarks.heads TRAIN_JSON DEV_JSON`: which pooling suits the head.

New heads learn side by side on the frozen convolutions of `small`, from the same crops and
proposals, so that they differ only in how they pool.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from tqdm import trange

from benchmarks.measure import print_table
from models import Detector
from models.backends.torch import TorchBackend
from models.datasets import Dataset, read_dataset
from models.evaluation import evaluate, without_head
from models.network import Network
from models.network.head import SppHead
from models.spec import STREET_CLASSES, ModelSpec
from models.training.crops import Crops
from models.training.loop import CROPS, WARM_UP_SHARE
from models.training.losses import head_losses
from models.training.optimizer import WEIGHT_DECAY
from models.training.proposals import draw_proposals
from pooling.reductions import NAMED

STEPS, RATE = 250, 1e-3


def new_head(spec: ModelSpec) -> SppHead:
    torch.manual_seed(0)
    return SppHead(spec, 0)


def train(network: Network, heads: Sequence[SppHead], data: Dataset, steps: int) -> int:
    """Return the number of crops that each head saw."""
    size, side = CROPS
    crops, count = Crops(data, side, seed=[0], cache_bytes=2**31), 0
    weights = [weight for head in heads for weight in head.parameters()]
    optimizer = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, fused=True)
    for step in trange(steps, leave=False, disable=None):
        batch = crops[step, 0, size]
        features = network(batch.pixels)
        proposals = draw_proposals(network, features, batch)
        optimizer.zero_grad()
        for head in heads:
            network.head = head
            losses = head_losses(network, features, proposals, batch.truth)
            torch.autograd.backward(list(losses.values()))
        warmth = min(1, (step + 1) / (WARM_UP_SHARE * steps))
        optimizer.param_groups[0]["lr"] = RATE * warmth * (1 - step / steps)
        optimizer.step()
        count += len(batch.pixels)
    return count


def main(training: Dataset, dev: Dataset, steps: int) -> None:
    def scores(detector: Detector) -> list[str]:
        return [f"{figures['AP']:.1f}" for figures in evaluate(detector, dev).classes.values()]

    detector = Detector.load("small", device="cpu", runtime="torch")
    network = cast(TorchBackend, detector.backend).network
    spec = detector.spec
    configs = [replace(spec.config, pooling=name) for name in NAMED]
    configs.append(replace(spec.config, levels=(6,)))
    heads = [new_head(replace(spec, config=config)) for config in configs]
    print(f"Each head saw {train(network, heads, training, steps)} crops.\n")

    rows = [["no head", "", *scores(without_head(detector))]]
    for config, head in zip(configs, heads, strict=True):
        network.head = head.eval()
        rows.append([config.pooling, ", ".join(map(str, config.levels)), *scores(detector)])
    print_table(["reduction", "levels", *spec.classes], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    sets = (read_dataset(each, classes=STREET_CLASSES) for each in (arguments.train, arguments.dev))
    main(next(sets), next(sets), arguments.steps)
