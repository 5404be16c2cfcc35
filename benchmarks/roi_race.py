"""The features, boxes and tables that the RoI benchmarks share."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import (
    Timing,
    describe_machine,
    peak_megabytes,
    print_table,
    race,
    timed,
    timed_on_gpu,
)

# Channels, height, width, boxes.
SHAPES = ((512, 38, 63, 300), (512, 38, 63, 2000), (256, 50, 84, 1000))
BINS, STRIDE, SIDES = 7, 16, (16, 400)

Work = Callable[[], object]
Operator = Callable[..., Tensor]


def workloads(shapes: Sequence[tuple[int, ...]] = SHAPES) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield NCHW features and boxes on the device that the command names, each under a heading."""
    device = torch.device(sys.argv[1] if sys.argv[1:] else "cpu")
    kernel = "triton" if device.type == "cuda" else "numba"
    print(describe_machine(device, ["torch", "torchvision", kernel]))
    print(f"Memory copies at {_copy_rate(device):.0f} GB/s, read and written together.\n")
    torch.manual_seed(0)
    for channels, height, width, count in shapes:
        print(f"{channels}×{height}×{width}, {count} boxes\n")
        features = torch.randn(1, channels, height, width, device=device)
        yield features, _random_boxes(count, height, width).to(device)


def passes(operator: Operator, features: Tensor, boxes: Tensor) -> list[Work]:
    """Return the forward pass, and the forward and backward passes together."""

    def forward(input: Tensor = features) -> Tensor:
        return operator(input, boxes, BINS, 1 / STRIDE)

    leaf, grad = features.clone().requires_grad_(), forward().normal_()
    return [forward, lambda: torch.autograd.grad(forward(leaf), leaf, grad)]


def beside_torchvision(ours: Operator, theirs: Operator, features: Tensor, boxes: Tensor) -> None:
    """The last three rows show what bounds us: reading, converting the map, and writing."""
    last, points = features.to(memory_format=torch.channels_last), boxes[:, [0, 1, 2, 1, 2]]
    rows: dict[str, list[Work]] = {
        "torchvision": passes(theirs, features, boxes),
        "channels-last": passes(ours, last, boxes),
        "NCHW": passes(ours, features, boxes),
        "boxes of one cell": passes(ours, last, points),
        "NCHW, one box": passes(ours, features, boxes[:1]),
        "floor": [lambda: _fill(len(boxes) * features.shape[1] * BINS**2, features.device)],
    }
    compare(rows, features.device, "speed-up", lambda own, first: first / own)


def compare(
    rows: dict[str, list[Work]],
    device: torch.device,
    label: str,
    ratio: Callable[[float, float], float],
) -> None:
    """Print each row's times, their `ratio` to the first row's, and its peak memory."""
    named = {f"{row} {i}": work for row in rows for i, work in enumerate(rows[row])}
    _print_times(rows, race(named, device), device, label, ratio)
    if device.type == "cuda":
        print("The same without Python's launching:\n")
        alone = {name: timed_on_gpu(work) for name, work in named.items()}
        _print_times(rows, alone, device, label, ratio)


def _print_times(
    rows: dict[str, list[Work]],
    timings: dict[str, Timing],
    device: torch.device,
    label: str,
    ratio: Callable[[float, float], float],
) -> None:
    table = []
    for row, works in rows.items():
        cells: list[object] = []
        for i in range(len(works)):
            own, first = timings[f"{row} {i}"], timings[f"{next(iter(rows))} {i}"]
            cells += [own, f"{ratio(own.median, first.median):.1f}×"]
        peaks = " / ".join(f"{peak_megabytes(work, device):.0f}" for work in works)
        table.append([row, *cells, *[""] * (4 - len(cells)), peaks])
    print_table(["", "forward, ms", label, "with backward, ms", label, "peak MB"], table)


def _random_boxes(count: int, height: int, width: int) -> Tensor:
    """Return (K, 5) boxes inside the image, with log-uniform sides."""
    sides = torch.empty(count, 2).uniform_(*map(math.log, SIDES)).exp()
    corners = torch.rand(count, 2) * (STRIDE * torch.tensor([width, height]) - sides)
    return torch.cat([torch.zeros(count, 1), corners, corners + sides], 1)


def _fill(values: int, device: torch.device) -> Tensor:
    """Merely allocate an output as our kernel does, and write a constant to it."""
    if device.type == "cuda":
        return torch.ones(values, device=device)
    return torch.from_numpy(np.empty(values, np.float32)).fill_(1)


def _copy_rate(device: torch.device) -> float:
    source, target = (torch.ones(2**26, device=device) for _ in range(2))
    return 2 * source.nbytes / timed(lambda: target.copy_(source), device=device).median / 1e6
