"""The network's layers as graphs. `models.geometry` and our RoI kernel run between them.

Shapes: A cells, K proposals, C classes. A trunk with queries has two graphs more.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.checkpoint import Arrays
from models.export.int8 import HEAD, round_network
from models.network import Network
from models.network.proposer import Bounds, Proposals
from models.spec import STRIDES

# An example of each input, with its shape, in which -1 is any length.
Inputs = Sequence[tuple[Tensor, list[int]]]


class _Part(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network


class FeaturesGraph(_Part):
    """From (1, H, W, 3) pixels to dense outputs, three (1, H, W, channels) maps and any queries."""

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        dense, _, maps, _, queries = self.network(pixels)
        outputs = dense, *(each.permute(0, 2, 3, 1) for each in maps)
        return outputs if queries is None else (*outputs, queries)


class HeadGraph(_Part):
    """From (K, bins, channels) values and (K, hints) to the head's outputs."""

    def forward(self, bins: Tensor, hints: Tensor) -> Tensor:
        outputs: Tensor = self.network.head.layers(bins.flatten(1), hints)
        return outputs


class ProposeGraph(_Part):
    """From queries, the dense network's boxes and logits, and `Bounds` to the trunk's choice."""

    def forward(
        self, queries: Tensor, boxes: Tensor, logits: Tensor, bounds: Tensor
    ) -> tuple[Tensor, Tensor]:
        dense = Proposals.of(boxes, logits)
        chosen = self.network.trunk.propose(queries[0], dense, Bounds.unpack(bounds))
        return chosen.boxes, chosen.logits


class AdviseGraph(_Part):
    """From queries and (K, 4) boxes to the trunk's (K, hints) and (K, 1) reach."""

    def forward(self, queries: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.trunk.advise(queries[0], boxes, False)


@torch.no_grad()
def split_network(network: Network, ranges: Arrays) -> dict[str, tuple[nn.Module, Inputs]]:
    """Return each graph with its inputs. This takes the network over."""
    # The kernel writes bin after bin, so the first layer learns to read in that order.
    order = network.head.columns_by_bin().flatten()
    network.head.layers.first.weight.copy_(network.head.layers.first.weight[:, order])
    if HEAD in ranges and ranges[HEAD].shape[1] == len(order):
        ranges = ranges | {HEAD: ranges[HEAD][:, order]}
    round_network(network, ranges)

    def rows(*shape: int) -> tuple[Tensor, list[int]]:
        return torch.zeros(3, *shape), [-1, *shape]

    pixels, spec = torch.zeros(1, 64, 96, 3, dtype=torch.uint8), network.spec
    hints = network.head.layers.hints.in_features
    to_head = rows(spec.config.bins, spec.config.channels), rows(hints)
    graphs: dict[str, tuple[nn.Module, Inputs]] = {
        "features": (FeaturesGraph(network), [(pixels, [1, -1, -1, 3])]),
        "head": (HeadGraph(network), to_head),
    }
    for example in FeaturesGraph(network)(pixels)[1 + len(STRIDES) :]:
        queries, bounds = (example, list(example.shape)), (torch.tensor([96.0, 64, 20, -100]), [4])
        to_propose = queries, rows(4), rows(len(spec.classes)), bounds
        graphs["propose"] = ProposeGraph(network), to_propose
        graphs["advise"] = AdviseGraph(network), [queries, rows(4)]
    return graphs
