"""A frozen trunk during training: run as it will serve, and never copied, averaged or saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import torch
from torch import Tensor, nn

from models.checkpoint import Arrays, Export
from models.export import cached_trace, trace
from models.export.int8 import round_network
from models.hardware import usable_cores
from models.network import Network
from models.network.proposer import Bounds, Proposals
from models.network.trunks import Trunk
from models.spec import STRIDES, ModelSpec
from pooling.kernels.backends import has_kernels

Run = Callable[[Tensor], Sequence[Tensor]]


@dataclass(frozen=True)
class _Held:
    """Keeps modules out of the tree of the module that holds this."""

    trunk: Trunk
    run: Run


class SharedTrunk(Trunk):
    frozen = True

    def __init__(self, trunk: Trunk, run: Run) -> None:
        super().__init__(ModelSpec(), False, None)
        self.padded, self._held = trunk.padded, _Held(trunk, run)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def forward(self, pixels: Tensor) -> Sequence[Tensor]:
        return self._held.run(pixels)

    def propose(self, queries: Tensor, dense: Proposals, bounds: Bounds) -> Proposals:
        return self._held.trunk.propose(queries, dense, bounds)

    def offer(self, queries: Tensor, dense: Proposals, most: int) -> Proposals:
        return self._held.trunk.offer(queries, dense, most)

    def advise(self, queries: Tensor, boxes: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        return self._held.trunk.advise(queries, boxes, training)


def share_trunk(network: Network, ranges: Arrays, device: torch.device) -> None:
    """Put a stand-in in the place of the network's frozen trunk, whose `ranges` are given."""
    trunk = network.trunk.eval()
    on_openvino = device.type == "cpu" and find_spec("openvino")
    if on_openvino:
        network.trunk = SharedTrunk(trunk, _compile(network, ranges))
    else:
        trunk.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if device.type == "cuda" and has_kernels(device):  # The compiler needs what they need.
            trunk.fuse()
        network.trunk = SharedTrunk(trunk, trunk)


def trunk_ranges(ranges: Arrays) -> Arrays:
    return {name: each for name, each in ranges.items() if name.startswith("trunk.")}


class _ChannelsLast(nn.Module):
    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return _permute_maps(self.trunk(pixels), (0, 2, 3, 1))


def _permute_maps(outputs: Sequence[Tensor], order: tuple[int, ...]) -> tuple[Tensor, ...]:
    return *(each.permute(order) for each in outputs[: len(STRIDES)]), *outputs[len(STRIDES) :]


def _compile(network: Network, ranges: Arrays) -> Run:
    from models.backends.compiled import ImageGraph

    def make() -> dict[str, bytes]:
        round_network(network, ranges)
        pixels = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
        return trace("trunk", _ChannelsLast(network.trunk), [(pixels, [1, -1, -1, 3])])

    spans = {name: each.tobytes() for name, each in sorted(ranges.items())}
    files = cached_trace((network.spec.config.trunk, network.spec.classes, spans), make)
    graph = ImageGraph(Export("", files), "trunk", "CPU", usable_cores())

    def run_one(pixels: Tensor) -> list[Tensor]:
        with graph.run(pixels[None].numpy()) as outputs:
            return list(map(torch.tensor, outputs))

    def run(pixels: Tensor) -> Sequence[Tensor]:
        outputs = [torch.cat(each) for each in zip(*map(run_one, pixels), strict=True)]
        return _permute_maps(outputs, (0, 3, 1, 2))

    return run
