"""`python -m benchmarks.roi_pool [DEVICE]`: max RoI pooling beside torchvision's."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
import torchvision
from torch import Tensor

import pooling
from benchmarks.measure import Timing, describe_machine, peak_megabytes, print_table, timed

# Channels, height, width, boxes.
SHAPES = ((512, 38, 63, 300), (512, 38, 63, 2000), (256, 50, 84, 1000))
BINS, STRIDE, SIDES = 7, 16, (16, 400)
HEADER = ("", "threads", "forward, ms", "speed-up", "with backward, ms", "speed-up", "peak MB")


class Result(NamedTuple):
    forward: Timing
    both: Timing
    megabytes: str

    def cells(self, peer: "Result") -> list[object]:
        forward, both = (
            peer.forward.median / self.forward.median,
            peer.both.median / self.both.median,
        )
        return [self.forward, f"{forward:.1f}×", self.both, f"{both:.1f}×", self.megabytes]


def random_boxes(count: int, height: int, width: int) -> Tensor:
    """Return (K, 5) boxes inside the image, with log-uniform sides."""
    sides = torch.empty(count, 2).uniform_(*map(math.log, SIDES)).exp()
    corners = torch.rand(count, 2) * (STRIDE * torch.tensor([width, height]) - sides)
    return torch.cat([torch.zeros(count, 1), corners, corners + sides], 1)


def measure(operator: Callable[..., Tensor], features: Tensor, boxes: Tensor) -> Result:
    leaf, device = features.clone().requires_grad_(), features.device

    def forward(input: Tensor = features) -> Tensor:
        return operator(input, boxes, BINS, 1 / STRIDE)

    def both() -> None:
        torch.autograd.grad(forward(leaf), leaf, grad)

    grad = forward().normal_()
    timings = timed(forward, device=device), timed(both, device=device)
    return Result(*timings, " / ".join(f"{peak_megabytes(f, device):.0f}" for f in (forward, both)))


def floor(values: int, device: torch.device) -> Timing:
    """Time allocating an output as our kernel does, and writing a constant to it."""
    if device.type == "cuda":
        return timed(lambda: torch.ones(values, device=device), device=device)
    return timed(lambda: torch.from_numpy(np.empty(values, np.float32)).fill_(1))


def compare(features: Tensor, boxes: Tensor) -> Iterator[list[object]]:
    device, cores = features.device, torch.get_num_threads()
    peer = measure(torchvision.ops.roi_pool, features, boxes)
    yield ["torchvision", cores, *peer.cells(peer)]
    layouts = {"channels-last": features.to(memory_format=torch.channels_last), "NCHW": features}
    for threads in sorted({1, cores}) if device.type == "cpu" else [cores]:
        torch.set_num_threads(threads)
        for name, each in layouts.items():
            yield [name, threads, *measure(pooling.roi_pool, each, boxes).cells(peer)]
        least = floor(len(boxes) * features.shape[1] * BINS**2, device)
        yield ["floor", threads, least, f"{peer.forward.median / least.median:.1f}×", "", "", ""]


def main(device: torch.device) -> None:
    kernel = "triton" if device.type == "cuda" else "numba"
    print(describe_machine(device, ["torch", "torchvision", kernel]), end="\n\n")
    torch.manual_seed(0)
    for channels, height, width, count in SHAPES:
        print(f"{channels}×{height}×{width}, {count} boxes\n")
        features = torch.randn(1, channels, height, width, device=device)
        print_table(HEADER, list(compare(features, random_boxes(count, height, width).to(device))))


if __name__ == "__main__":
    main(torch.device(sys.argv[1] if sys.argv[1:] else "cpu"))
