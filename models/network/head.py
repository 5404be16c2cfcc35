"""The SPP head: pool each proposal to a pyramid, then score it and move its sides.

Shapes: K proposals over all images, C classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.network.proposer import SIDES, Proposals, ScoredBoxes
from models.spec import SCALES, STRIDES, ModelSpec
from pooling import RoIPyramidPool
from pooling.geometry import choose_maps, snap

CONTEXT = 1.2
# An output of 1 moves a side by this share of the box.
STEP = 0.1


def hint_names(classes: Sequence[str]) -> list[str]:
    """Name what the head is told of a proposal, beside what it pools."""
    errors = [f"snapping error {side}" for side in SIDES]
    return [*errors, "width", "height", "stride", "scored", *(f"logit {name}" for name in classes)]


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

    def pool(self, maps: Sequence[Tensor], proposals: Sequence[Proposals]) -> Tensor:
        regions, _ = locate_regions(torch.cat([each.boxes for each in proposals]))
        pooled: Tensor = self.pyramid(maps, regions.split([len(each.boxes) for each in proposals]))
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
        """A box counts as no longer than its (K, 1) `reach` when it is moved."""
        boxes, prior, scored = proposals.boxes, proposals.logits, proposals.scored[:, None]
        regions, choice = locate_regions(boxes)
        cells = regions / _strides(choice)
        size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        level = choice[:, None].float() - 1
        hints = [2 * (snap(cells) - cells), (size / 64).log(), level, scored.float(), prior / 2]
        hints += [] if trunk_hints is None else [trunk_hints]
        size = size if reach is None else size.minimum(reach)

        fine, coarse = self.layers(pooled, torch.cat(hints, 1).to(pooled.dtype)).float().chunk(2, 1)
        outputs = torch.where(scored, fine, coarse)
        change, moves = outputs[:, : -len(SIDES)], outputs[:, -len(SIDES) :]
        if not self.training:
            change = torch.where(scored, self.trust * change, change)
        return ScoredBoxes(boxes + STEP * moves * torch.cat([size, size], 1), prior + change)


class Layers(nn.Module):
    """The head's weights, apart from its box arithmetic so that they can run in lower precision."""

    def __init__(self, pooled: int, hints: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(pooled, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.hints = nn.Linear(hints, hidden)
        self.second = nn.Linear(hidden, hidden)
        # Two sets of outputs: fine for a proposer's tight box, and coarse for a caller's loose one.
        self.predict = nn.Linear(hidden, 2 * outputs)
        nn.init.zeros_(self.predict.weight)
        nn.init.zeros_(self.predict.bias)

    def forward(self, pooled: Tensor, hints: Tensor) -> Tensor:
        hidden = self.norm(self.first(pooled)) + self.hints(hints)
        outputs: Tensor = self.predict(self.second(hidden.relu()).relu())
        return outputs


def locate_regions(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (K, 4) region that is pooled for each box, and the (K,) map that it is read from.

    A box is widened for context, and shifted so that rounding finds the cell under each side.
    """
    margin = (boxes[:, 2:] - boxes[:, :2]) * ((CONTEXT - 1) / 2)
    regions = boxes + torch.cat([-margin, margin], 1)
    regions = regions - _strides(choose_maps(regions, SCALES)) / 2
    return regions, choose_maps(regions, SCALES)


def _strides(choice: Tensor) -> Tensor:
    return torch.tensor(STRIDES, dtype=torch.float, device=choice.device)[choice][:, None]
