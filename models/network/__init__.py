"""The network in PyTorch: trunk, feature pyramid, proposer and SPP head.

Shapes: N images, A cells over all maps, K proposals over all images, C classes.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from models.checkpoint import Arrays, Checkpoint
from models.errors import CheckpointError
from models.geometry import cell_grid
from models.network.head import SppHead
from models.network.proposer import Bounds, DenseProposer, Proposals, ScoredBoxes, select
from models.network.pyramid import FeaturePyramid
from models.network.trunks import find_trunk
from models.spec import STRIDES, ModelSpec


class Features(NamedTuple):
    """What the convolutions made of a batch.

    Attributes:
        dense: the proposer's (N, A, C + 4) outputs.
        cells: the (A, 3) x, y and stride of each cell.
        maps: the pyramid, fine to coarse.
        trunk_maps: what the pyramid was made of.
        queries: the trunk's own (N, ...) answers, if it has any.
    """

    dense: Tensor
    cells: Tensor
    maps: Sequence[Tensor]
    trunk_maps: Sequence[Tensor]
    queries: Tensor | None = None


class Network(nn.Module):
    """Fast R-CNN: convolutions once for each image, then the head for each proposal.

    Args:
        pretrained: whether to fetch a trainable trunk's first weights.
        trunk_files: a folder with a frozen trunk's weights, in place of the hub.
    """

    def __init__(
        self, spec: ModelSpec, pretrained: bool = False, trunk_files: Path | None = None
    ) -> None:
        super().__init__()
        config = spec.config
        self.trunk = find_trunk(config.trunk)(spec, pretrained, trunk_files)
        self.spec = replace(spec, padded=self.trunk.padded)
        self.pyramid = FeaturePyramid(self.trunk.widths, config.channels, config.context)
        self.proposer = DenseProposer(config.channels, len(spec.classes))
        self.head = SppHead(spec, len(self.trunk.hint_names(spec.classes)))

    @classmethod
    def load(cls, checkpoint: Checkpoint, trunk_files: Path | None = None) -> Self:
        try:
            network = cls(checkpoint.spec, trunk_files=trunk_files)
            if unmatched := network.weights().keys() ^ checkpoint.weights.keys():
                raise ValueError(f"{min(unmatched)} does not belong, or is missing")
            network.load_weights(checkpoint.weights)
        except CheckpointError:
            raise
        except (ValueError, TypeError, RuntimeError) as error:
            raise CheckpointError(f"the checkpoint is damaged: {str(error)[:300]}") from error
        return network

    def weights(self) -> Arrays:
        """Return what a checkpoint keeps, which is nothing of a frozen trunk."""
        return {
            name: value.detach().cpu().numpy().copy()
            for name, value in self.state_dict().items()
            if not (self.trunk.frozen and name.startswith("trunk."))
        }

    def load_weights(self, weights: Arrays) -> None:
        """Take these weights, and leave the others as they are."""
        self.load_state_dict({name: torch.tensor(each) for name, each in weights.items()}, False)

    def forward(self, pixels: Tensor) -> Features:
        """Run the convolutions on (N, H, W, 3) uint8 pixels, whose sides are multiples of 32."""
        outputs = self.trunk(pixels)
        trunk_maps, queries = outputs[: len(STRIDES)], outputs[len(STRIDES) :]
        maps = self.pyramid(trunk_maps)
        cells = cell_grid(torch, [each.shape[2:] for each in maps], pixels.device)
        return Features(self.proposer(maps), cells, maps, trunk_maps, *queries)

    def propose(self, features: Features, image: int, bounds: Bounds) -> Proposals:
        own = select(features.dense[image], features.cells, bounds)
        if features.queries is None:
            return own
        return self.trunk.propose(features.queries[image], own, bounds)

    def refine(
        self, pooled: Tensor, proposals: Sequence[Proposals], queries: Tensor | None
    ) -> ScoredBoxes:
        """Score and move each image's proposals, given what `head.pool` read for them."""
        if queries is None:
            return self.head(pooled, Proposals.joined(proposals))
        advice = [
            self.trunk.advise(queries[i], each.boxes, self.training)
            for i, each in enumerate(proposals)
        ]
        hints, reach = (torch.cat(field) for field in zip(*advice, strict=True))
        return self.head(pooled, Proposals.joined(proposals), hints, reach)
