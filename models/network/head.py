"""The SPP head: pool each proposal to a pyramid, then score it and move its sides.

Shapes: K proposals over all images.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.config import CLASSES, STRIDES, NetworkConfig
from models.network.proposer import Proposals
from models.network.queries import QUERY_HINTS, Queries
from pooling import RoIPyramidPool
from pooling.geometry import choose_maps, snap

CONTEXT = 1.2
SCALES = tuple(1 / stride for stride in STRIDES)
# An output of 1 moves a side by this share of the box.
STEP = 0.1
# Of several proposals that it moves to one object, the head cannot tell which started best. The
# proposer's score can, so at inference the two scores are blended.
TRUST = 0.5
# DETR's boxes are tight already, so each counts as at most this long when it is moved. The
# head's full move would loosen more of them than it tightens, so at inference it is damped further.
QUERY_REACH, TRUSTED_REACH = 48, 16
# Four snapping errors, width, height, stride, whether the box has a score, and its logits.
HINTS = 8 + len(CLASSES)


class SppHead(nn.Module):
    """Its outputs are corrections that start at zero, so untrained it leaves a proposal alone."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.pool = RoIPyramidPool(config.levels, SCALES, config.pooling)
        self.hints = HINTS + QUERY_HINTS * config.uses_detr
        self.layers: nn.Module = Layers(config.pooled_width, self.hints, config.hidden)

    def forward(
        self, maps: Sequence[Tensor], proposals: Sequence[Proposals], queries: Sequence[Queries]
    ) -> Proposals:
        """Return the refined (K, 4) boxes and (K, classes) logits, image after image."""
        boxes, prior = Proposals.joined(proposals)
        regions = pooled_regions(boxes)
        pooled = self.pool(maps, regions.split([len(each.boxes) for each in proposals]))

        scored, prior = ~prior[:, :1].isnan(), prior.nan_to_num(0)
        size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        stride = strides_of(regions)
        error = snap(regions / stride) - regions / stride
        hints = torch.cat(
            [2 * error, (size / 64).log(), (stride / 16).log2(), scored, prior / 2], 1
        )
        if queries:
            near = torch.cat([q.describe(p.boxes) for q, p in zip(queries, proposals, strict=True)])
            hints = torch.cat([hints, near], 1)
            reach = QUERY_REACH if self.training else TRUSTED_REACH
            size = torch.where(near[:, :1].bool(), size.clamp(max=reach), size)

        nudge, shove = self.layers(pooled, hints.to(pooled.dtype)).float().chunk(2, 1)
        change, moves = torch.where(scored, nudge, shove).split([len(CLASSES), 4], 1)
        if not self.training:
            change = torch.where(scored, TRUST * change, change)
        return Proposals(boxes + STEP * moves * size.repeat(1, 2), prior + change)


class Layers(nn.Module):
    """The head's weights, apart from its box arithmetic so that they can run in lower precision."""

    def __init__(self, pooled: int, hints: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Linear(pooled, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.hints = nn.Linear(hints, hidden)
        self.second = nn.Linear(hidden, hidden)
        # Two sets of outputs: a proposer's tight box wants a nudge, a caller's loose one a shove.
        self.predict = nn.Linear(hidden, 2 * (len(CLASSES) + 4))
        nn.init.zeros_(self.predict.weight)
        nn.init.zeros_(self.predict.bias)

    def forward(self, pooled: Tensor, hints: Tensor) -> Tensor:
        hidden = self.norm(self.first(pooled)) + self.hints(hints)
        outputs: Tensor = self.predict(self.second(hidden.relu()).relu())
        return outputs


def pooled_regions(boxes: Tensor) -> Tensor:
    """Widen boxes for context, and shift them so that rounding finds the cell under each side."""
    margin = (boxes[:, 2:] - boxes[:, :2]) * ((CONTEXT - 1) / 2)
    regions = boxes + torch.cat([-margin, margin], 1)
    return regions - strides_of(regions) / 2


def strides_of(regions: Tensor) -> Tensor:
    """Return the (K, 1) stride of the map that each region is pooled from."""
    return STRIDES[0] * 2.0 ** choose_maps(regions, SCALES)[:, None]
