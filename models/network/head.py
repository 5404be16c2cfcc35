"""The SPP head: pool each proposal to a pyramid, then score it and move its sides.

Shapes: K proposals over all images, C classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.geometry import SIDES, correct, describe, hint_names, locate_regions
from models.network.proposer import Proposals, ScoredBoxes
from models.spec import SCALES, ModelSpec
from pooling import RoIPyramidPool


class SppHead(nn.Module):
    """Its outputs are corrections that start at zero, so untrained it leaves a proposal alone."""

    def __init__(self, spec: ModelSpec, trunk_hints: int = 0) -> None:
        super().__init__()
        self.config, self.trust = spec.config, spec.scoring.trust
        self.pyramid = RoIPyramidPool(self.config.levels, SCALES, self.config.pooling)
        inputs = (
            self.config.channels * self.config.bins,
            len(hint_names(spec.classes)) + trunk_hints,
        )
        self.layers = Layers(*inputs, self.config.hidden, len(spec.classes) + len(SIDES))

    def pool(self, maps: Sequence[Tensor], boxes: Tensor, images: Tensor) -> Tensor:
        """Read (K, 4) boxes, each from the maps of its image among the (K,) `images`."""
        regions, _ = locate_regions(torch, boxes)
        pooled: Tensor = self.pyramid(maps, torch.cat([images[:, None], regions], 1))
        return pooled

    def columns_by_bin(self) -> Tensor:
        """Return the (bins, channels) place of each value in a row of `pool`."""
        sizes = [self.config.channels * n * n for n in self.config.levels]
        levels = torch.arange(sum(sizes)).split(sizes)
        return torch.cat([level.view(self.config.channels, -1).T for level in levels])

    def forward(
        self,
        pooled: Tensor,
        proposals: Proposals,
        trunk_hints: Tensor | None = None,
        reach: Tensor | None = None,
    ) -> ScoredBoxes:
        hints = [describe(torch, proposals, locate_regions(torch, proposals.boxes))]
        hints += [] if trunk_hints is None else [trunk_hints]
        outputs = self.layers(pooled, torch.cat(hints, 1).to(pooled.dtype)).float()
        trust = 1 if self.training else self.trust
        return ScoredBoxes(*correct(torch, proposals, outputs, trust, reach))


class Layers(nn.Module):
    """The head's weights, apart from its box arithmetic so that they can run in lower precision."""

    def __init__(self, pooled: int, hints: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(pooled, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.hints = nn.Linear(hints, hidden)
        self.second = nn.Linear(hidden, hidden)
        self.predict = nn.Linear(hidden, 2 * outputs)
        nn.init.zeros_(self.predict.weight)
        nn.init.zeros_(self.predict.bias)

    def forward(self, pooled: Tensor, hints: Tensor) -> Tensor:
        hidden = self.norm(self.first(pooled)) + self.hints(hints)
        outputs: Tensor = self.predict(self.second(hidden.relu()).relu())
        return outputs
