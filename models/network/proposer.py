"""Proposals from a dense, anchor-free network: every cell of the pyramid offers one box.

Shapes: N images, A cells over all maps, K proposals, C classes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from models.backends.base import Quota
from models.geometry import CANDIDATES_PER_PROPOSAL, LEAST_CANDIDATES, OVERLAP, SIDES, cell_boxes
from models.network.pyramid import conv_norm
from models.spec import STRIDES

# Every cell starts as unlikely, with a box some five cells wide.
FIRST_LOGIT, FIRST_LOG_DISTANCE = -4.6, 1.0


class ScoredBoxes(NamedTuple):
    """(..., 4) corners and (..., C) logits."""

    boxes: Tensor
    logits: Tensor


class Proposals(NamedTuple):
    """(K, 4) boxes, (K, C) logits, and whether each was `scored`. A caller's has logits of 0."""

    boxes: Tensor
    logits: Tensor
    scored: Tensor

    @classmethod
    def of(cls, boxes: Tensor, logits: Tensor) -> Self:
        return cls(boxes, logits, torch.ones_like(boxes[:, 0], dtype=torch.bool))

    @classmethod
    def joined(cls, parts: Sequence["Proposals"]) -> Self:
        return cls(*(torch.cat(field) for field in zip(*parts, strict=True)))

    def subset(self, rows: Tensor) -> "Proposals":
        return Proposals(*(field.index_select(0, rows) for field in self))

    def plus(self, boxes: Tensor) -> "Proposals":
        """Add a caller's boxes."""
        logits = boxes.new_zeros(boxes.shape[0], self.logits.shape[1])
        scored = torch.zeros_like(boxes[:, 0], dtype=torch.bool)
        return Proposals.joined([self, Proposals(boxes, logits, scored)])


class Bounds(NamedTuple):
    """An image's size and `Quota` as tensors, so that they stay inputs of a traced graph."""

    size_wh: Tensor
    most: Tensor
    least_logit: Tensor

    @classmethod
    def of(cls, size_wh: tuple[int, int], quota: Quota, device: torch.device) -> Self:
        return cls.unpack(torch.tensor([*size_wh, *quota], dtype=torch.float, device=device))

    @classmethod
    def unpack(cls, values: Tensor) -> Self:
        return cls(values[:2], values[2].long(), values[3])


class DenseProposer(nn.Module):
    """Gives (N, A, C + 4): logits, then log distances to the box's sides in strides."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.towers = nn.ModuleList(_tower(channels, classes) for _ in STRIDES)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        outputs = [tower(x) for tower, x in zip(self.towers, maps, strict=True)]
        return torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in outputs], 1)


def _tower(channels: int, classes: int) -> nn.Sequential:
    predict = nn.Conv2d(channels, classes + len(SIDES), 1)
    nn.init.normal_(predict.weight, std=0.01)
    predict.bias = nn.Parameter(
        torch.tensor([FIRST_LOGIT] * classes + [FIRST_LOG_DISTANCE] * len(SIDES))
    )
    return nn.Sequential(conv_norm(channels, channels, 3), nn.ReLU(), predict)


def decode(dense: Tensor, cells: Tensor) -> ScoredBoxes:
    """Turn (..., A, C + 4) outputs into boxes, in fp32 whatever the network ran in."""
    logits, sides = dense[..., : -len(SIDES)].float(), dense[..., -len(SIDES) :].float()
    return ScoredBoxes(cell_boxes(torch, sides, cells), logits)


def select(dense: Tensor, cells: Tensor, bounds: Bounds) -> Proposals:
    """Keep the best distinct boxes among one image's (A, C + 4) outputs."""
    best = dense[:, : -len(SIDES)].amax(1).float()
    likely = where(best > bounds.least_logit)
    candidates = (CANDIDATES_PER_PROPOSAL * bounds.most).clamp(min=LEAST_CANDIDATES)
    # Back in the cells' order, which settles the ties of bf16 however many candidates there are.
    chosen = likely[best[likely].sort(descending=True).indices[:candidates].sort().values]
    boxes, logits = decode(dense[chosen], cells[chosen])
    boxes = boxes.clamp(min=0).minimum(bounds.size_wh.repeat(2))
    return Proposals.of(boxes, logits).subset(
        nms(boxes, best[chosen].sigmoid(), OVERLAP)[: bounds.most]
    )


def where(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]
