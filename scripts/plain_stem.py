"""`python -m scripts.plain_stem DATA --model MODEL --out FILE`: give a model the faster stem.

Three plain convolutions learn to give what MobileNet's first layers gave. They need no labels.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.nn.utils import fuse_conv_bn_eval
from tqdm import trange

from models.backends.devices import has_fast_bf16
from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.network import Network
from models.training.crops import LARGE_EVERY, Crops
from models.training.optimizer import Muon

# The stem sees 9 pixels across, so small windows serve.
SIDE, CROPS, WINDOW = 256, 768, 128
STEPS, WARM_UP, BATCH = 3000, 20, 6
RATE, BIAS_RATE, WEIGHT_DECAY = 0.02, 0.005, 0.05
# After this share of the steps, what the next stage makes of its map counts for more than the map.
MAP_SHARE, MAP_WEIGHT = 1 / 3, 0.1


def with_plain_stem(checkpoint: Checkpoint, pixels: Tensor, steps: int = STEPS) -> Checkpoint:
    """Learn from (N, H, W, 3) pixels. The result has no ranges for int8 until it is trained."""
    config = checkpoint.spec.config
    if config.trunk != "mobilenet" or config.plain_stem:
        raise SystemExit("this checkpoint has no MobileNet stem to replace")
    config = replace(config, plain_stem=True, inner_widths=config.inner_widths[1:])
    network: Any = Network(replace(checkpoint.spec, config=config)).eval().requires_grad_(False)
    network.load_weights(checkpoint.weights)
    teacher: Any = Network.load(checkpoint).eval().requires_grad_(False).trunk
    old = teacher.body
    first = nn.Sequential(teacher.stem, old.conv_stem, old.bn1, old.act1, old.blocks[0])
    maps = torch.cat([old.blocks[1][0](first(each)) for each in pixels.split(32)])

    layers = network.trunk.stem.layers
    for i, conv in enumerate(layers):
        layers[i] = nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels))
    layers[-1][1].weight.data, layers[-1][1].bias.data = torch.std_mean(maps, (0, 2, 3))
    maps = torch.cat([old.blocks[1][1](each) for each in maps.split(32)])
    student = nn.Sequential(network.trunk.stem, network.trunk.body.blocks[1])
    _imitate(student, pixels, maps, old.blocks[2], steps)
    for i, pair in enumerate(layers):
        layers[i] = fuse_conv_bn_eval(*pair.eval())
    return Checkpoint(network.spec, network.weights())


def _imitate(student: nn.Module, pixels: Tensor, maps: Tensor, then: nn.Module, steps: int) -> None:
    later = torch.cat([then(each) for each in maps.split(32)])
    spread, later_spread = (each.var((0, 2, 3)).mean() for each in (maps, later))
    student.train().requires_grad_().to(memory_format=torch.channels_last)
    new = [each.weight for each in student.modules() if isinstance(each, nn.Conv2d)]
    others = [each for each in student.parameters() if all(each is not one for one in new)]
    muon = Muon({"params": [each], "weight_decay": WEIGHT_DECAY} for each in new)
    adam = torch.optim.Adam(others, fused=True)
    for step in trange(steps, mininterval=5):
        rows = torch.randint(len(pixels), (BATCH,))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16(pixels.device)):
            mapped = student(pixels[rows])
            loss = mse_loss(mapped, maps[rows]) / spread
            if step > MAP_SHARE * steps:
                loss = MAP_WEIGHT * loss + mse_loss(then(mapped), later[rows]) / later_spread
        student.zero_grad()
        loss.backward()
        for optimizer, rate in ((muon, RATE), (adam, BIAS_RATE)):
            for group in optimizer.param_groups:
                group["lr"] = rate * min(1, (step + 1) / WARM_UP) * (1 - step / steps)
            optimizer.step()


def _windows(crops: Crops) -> Tensor:
    pixels = torch.cat([crops[LARGE_EVERY * i, 0, 32].pixels for i in range(CROPS // 32)])
    return torch.cat([each for row in pixels.split(WINDOW, 1) for each in row.split(WINDOW, 2)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="training photos")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    torch.manual_seed(0)
    start = Checkpoint.load(options.model)
    data = read_dataset(options.data, classes=start.spec.classes)
    with_plain_stem(start, _windows(Crops(data, SIDE, seed=[0], cache_bytes=0))).save(options.out)
