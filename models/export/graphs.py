"""The network as three graphs. Our RoI kernel runs between the last two.

Shapes: A cells, K proposals, G boxes from a caller, C classes. A trunk's queries, if it has any,
are one more output of the first graph and one more input of the others.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.checkpoint import Arrays
from models.export.int8 import HEAD, round_network
from models.network import Features, Network
from models.network.head import locate_regions
from models.network.proposer import Bounds, Proposals
from models.spec import STRIDES

# An example of each input, with its shape, in which -1 is any length.
Inputs = Sequence[tuple[Tensor, list[int]]]


class _Part(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network


class FeaturesGraph(_Part):
    """From (1, H, W, 3) pixels to dense outputs, cells, and three (1, H, W, channels) maps."""

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        dense, cells, maps, queries = self.network(pixels)
        outputs = dense, cells, *(each.permute(0, 2, 3, 1) for each in maps)
        return outputs if queries is None else (*outputs, queries)


class ProposeGraph(_Part):
    """From those, `Bounds` and (G, 4) boxes to `Proposals`, (K, 5) rois and each one's map."""

    def forward(
        self,
        dense: Tensor,
        cells: Tensor,
        bounds: Tensor,
        given: Tensor,
        queries: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        features = Features(dense, cells, (), queries)
        proposals = self.network.propose(features, 0, Bounds.unpack(bounds)).plus(given)
        regions, choice = locate_regions(proposals.boxes)
        return *proposals, torch.cat([torch.zeros_like(regions[:, :1]), regions], 1), choice


class RefineGraph(_Part):
    """From (K, bins, channels) values and `Proposals` to (K, 4) boxes and (K, C) logits."""

    def forward(
        self,
        bins: Tensor,
        boxes: Tensor,
        logits: Tensor,
        scored: Tensor,
        queries: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        proposals = Proposals(boxes, logits, scored)
        return tuple(self.network.refine(bins.flatten(1), [proposals], queries))


@torch.no_grad()
def split_network(network: Network, ranges: Arrays) -> dict[str, tuple[nn.Module, Inputs]]:
    """Return each graph with its inputs. This takes the network over."""
    # The kernel writes bin after bin, so the first layer learns to read in that order.
    order = network.head.columns_by_bin().flatten()
    network.head.layers.first.weight.copy_(network.head.layers.first.weight[:, order])
    if HEAD in ranges and ranges[HEAD].shape[1] == len(order):
        ranges = ranges | {HEAD: ranges[HEAD][:, order]}
    round_network(network, ranges)

    def rows(example: Tensor) -> tuple[Tensor, list[int]]:
        return example, [-1, *example.shape[1:]]

    pixels = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
    dense, cells, *rest = FeaturesGraph(network)(pixels)
    queries = [(each, list(each.shape)) for each in rest[len(STRIDES) :]]
    bounds, given = torch.tensor([96.0, 64, 20, -100]), torch.tensor([[8.0, 8, 40, 40]] * 3)
    *proposals, _, _ = ProposeGraph(network)(dense, cells, bounds, given, *rest[len(STRIDES) :])
    config = network.spec.config
    bins = torch.zeros(len(proposals[0]), config.bins, config.channels)
    to_propose = (dense, [1, -1, dense.shape[2]]), rows(cells), (bounds, [4]), rows(given)
    return {
        "features": (FeaturesGraph(network), [(pixels, [1, -1, -1, 3])]),
        "propose": (ProposeGraph(network), [*to_propose, *queries]),
        "refine": (RefineGraph(network), [*map(rows, (bins, *proposals)), *queries]),
    }
