"""`python -m benchmarks.roi_pool [DEVICE]`: max RoI pooling beside torchvision's."""

import math
import sys
from collections.abc import Callable, Iterator

import numpy as np
import torch
import torchvision
from torch import Tensor

import pooling
from benchmarks.measure import describe_machine, peak_megabytes, print_table, race

# Channels, height, width, boxes.
SHAPES = ((512, 38, 63, 300), (512, 38, 63, 2000), (256, 50, 84, 1000))
BINS, STRIDE, SIDES = 7, 16, (16, 400)
HEADER = ("", "threads", "forward, ms", "speed-up", "with backward, ms", "speed-up", "peak MB")

Work = Callable[[], object]


def random_boxes(count: int, height: int, width: int) -> Tensor:
    """Return (K, 5) boxes inside the image, with log-uniform sides."""
    sides = torch.empty(count, 2).uniform_(*map(math.log, SIDES)).exp()
    corners = torch.rand(count, 2) * (STRIDE * torch.tensor([width, height]) - sides)
    return torch.cat([torch.zeros(count, 1), corners, corners + sides], 1)


def passes(
    operator: Callable[..., Tensor], features: Tensor, boxes: Tensor, threads: int
) -> dict[str, Work]:
    def forward(input: Tensor = features) -> Tensor:
        torch.set_num_threads(threads)
        return operator(input, boxes, BINS, 1 / STRIDE)

    leaf, grad = features.clone().requires_grad_(), forward().normal_()
    return {"forward": forward, "both": lambda: torch.autograd.grad(forward(leaf), leaf, grad)}


def floor(values: int, device: torch.device, threads: int) -> dict[str, Work]:
    """Merely allocate an output as our kernel does, and write a constant to it."""

    def write() -> Tensor:
        torch.set_num_threads(threads)
        if device.type == "cuda":
            return torch.ones(values, device=device)
        return torch.from_numpy(np.empty(values, np.float32)).fill_(1)

    return {"forward": write}


def compare(features: Tensor, boxes: Tensor, cores: int) -> Iterator[list[object]]:
    device, peer = features.device, ("torchvision", cores)
    layouts = {"channels-last": features.to(memory_format=torch.channels_last), "NCHW": features}
    rows = {peer: passes(torchvision.ops.roi_pool, features, boxes, cores)}
    for threads in sorted({1, cores}) if device.type == "cpu" else [cores]:
        for name, each in layouts.items():
            rows[name, threads] = passes(pooling.roi_pool, each, boxes, threads)
        rows["floor", threads] = floor(len(boxes) * features.shape[1] * BINS**2, device, threads)

    timings = race({f"{row} {k}": work for row in rows for k, work in rows[row].items()}, device)
    for row, works in rows.items():
        cells: list[object] = []
        for kind in works:
            own, theirs = timings[f"{row} {kind}"], timings[f"{peer} {kind}"]
            cells += [own, f"{theirs.median / own.median:.1f}×"]
        peaks = " / ".join(f"{peak_megabytes(work, device):.0f}" for work in works.values())
        yield [*row, *cells, *[""] * (4 - len(cells)), peaks]


def main(device: torch.device) -> None:
    kernel = "triton" if device.type == "cuda" else "numba"
    print(describe_machine(device, ["torch", "torchvision", kernel]), end="\n\n")
    torch.manual_seed(0)
    cores = torch.get_num_threads()
    for channels, height, width, count in SHAPES:
        print(f"{channels}×{height}×{width}, {count} boxes\n")
        features = torch.randn(1, channels, height, width, device=device)
        boxes = random_boxes(count, height, width).to(device)
        print_table(HEADER, list(compare(features, boxes, cores)))


if __name__ == "__main__":
    main(torch.device(sys.argv[1] if sys.argv[1:] else "cpu"))
