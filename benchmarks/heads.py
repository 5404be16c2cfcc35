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
from models.engine import Engine
from tqdm import trange

from benchmarks.measure import print_table
from models import Detector
from models.datasets import Dataset, Photo, read_dataset
from models.evaluation import evaluate, without_head
from models.network import Network
from models.network.head import SppHead
from models.spec import NetworkConfig
from models.training.crops import Crops
from models.training.loop import MOBILENET_CROPS, WARM_UP_SHARE
from models.training.losses import draw_proposals, head_losses
from models.training.optimizer import WEIGHT_DECAY
from pooling.reductions import NAMED

STEPS, RATE = 250, 1e-3


def new_head(config: NetworkConfig) -> SppHead:
    torch.manual_seed(0)
    return SppHead(config)


def train(network: Network, heads: Sequence[SppHead], photos: Sequence[Photo], steps: int) -> int:
    """Return the number of crops that each head saw."""
    size, side = MOBILENET_CROPS
    crops, count = Crops(photos, side, seed=[0], cache_bytes=2**31), 0
    weights = [weight for head in heads for weight in head.parameters()]
    optimizer = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, fused=True)
    for step in trange(steps, leave=False, disable=None):
        batch = crops[step, 0, size]
        seen = network.look(batch.pixels)
        proposals = draw_proposals(seen, batch)
        optimizer.zero_grad()
        for head in heads:
            losses = head_losses(head, seen, proposals, batch.truths)
            torch.autograd.backward(list(losses.values()))
        warmth = min(1, (step + 1) / (WARM_UP_SHARE * steps))
        optimizer.param_groups[0]["lr"] = RATE * warmth * (1 - step / steps)
        optimizer.step()
        count += len(batch.pixels)
    return count


def main(training: Sequence[Photo], dev: Dataset, steps: int) -> None:
    def scores(detector: Detector) -> list[str]:
        return [f"{figures['AP']:.1f}" for figures in evaluate(detector, dev).classes.values()]

    detector = Detector.load("small", device="cpu", threads=1)
    network = cast(Engine, detector.backend).network
    configs = [replace(detector.config, pooling=name) for name in NAMED]
    configs.append(replace(detector.config, levels=(6,)))
    heads = [new_head(config) for config in configs]
    print(f"Each head saw {train(network, heads, training, steps)} crops.\n")

    rows = [["no head", "", *scores(without_head(detector))]]
    for config, head in zip(configs, heads, strict=True):
        network.head = head.eval()
        rows.append([config.pooling, ", ".join(map(str, config.levels)), *scores(detector)])
    print_table(["reduction", "levels", *CLASSES], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    main(
        read_dataset(arguments.train, classes=CLASSES).photos,
        read_dataset(arguments.dev),
        arguments.steps,
    )
