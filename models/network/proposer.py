"""Proposals from a dense, anchor-free network: every cell of the pyramid offers one box.

Shapes: N images, A cells over all maps, K proposals.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from models.config import CLASSES, STRIDES
from models.network.pyramid import conv_norm

CANDIDATES = 400
OVERLAP = 0.7


class Quota(NamedTuple):
    """How many proposals an image may have, and how unlikely the dense network's may be."""

    most: int
    least_logit: float


class Proposals(NamedTuple):
    """One image's (K, 4) boxes and (K, classes) logits. NaN logits mean that nobody scored it."""

    boxes: Tensor
    logits: Tensor

    @classmethod
    def unscored(cls, boxes: Tensor) -> "Proposals":
        return cls(boxes, boxes.new_full((len(boxes), len(CLASSES)), torch.nan))

    @classmethod
    def joined(cls, parts: Sequence["Proposals"]) -> "Proposals":
        return cls(*(torch.cat(field) for field in zip(*parts, strict=True)))


class DenseProposer(nn.Module):
    """Gives (N, A, classes + 4): logits, then log distances to the box's sides in strides."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.towers = nn.ModuleList(_tower(channels) for _ in STRIDES)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        outputs = [tower(x) for tower, x in zip(self.towers, maps, strict=True)]
        return torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in outputs], 1)


def _tower(channels: int) -> nn.Sequential:
    predict = nn.Conv2d(channels, len(CLASSES) + 4, 1)
    nn.init.normal_(predict.weight, std=0.01)
    # Every cell starts as unlikely, with a box some five cells wide.
    predict.bias = nn.Parameter(torch.tensor([-4.6] * len(CLASSES) + [1.0] * 4))
    return nn.Sequential(conv_norm(channels, channels, 3), nn.ReLU(), predict)


def cell_grid(height: int, width: int, device: torch.device) -> Tensor:
    """Return the (A, 3) x, y and stride of each cell of an input of this size."""
    cells = []
    for stride in STRIDES:
        ys, xs = (torch.arange(stride / 2, end, stride, device=device) for end in (height, width))
        y, x = torch.meshgrid(ys, xs, indexing="ij")
        cells.append(torch.stack([x, y, torch.full_like(x, stride)], 2).flatten(0, 1))
    return torch.cat(cells)


def decode(dense: Tensor, cells: Tensor) -> Proposals:
    """Turn (..., A, classes + 4) outputs into boxes, in fp32 whatever the network ran in."""
    logits, sides = dense.float().split([len(CLASSES), 4], -1)
    reach = sides.clamp(max=5).exp() * cells[:, 2:]
    boxes = torch.cat([cells[:, :2] - reach[..., :2], cells[:, :2] + reach[..., 2:]], -1)
    return Proposals(boxes, logits)


def select(dense: Tensor, cells: Tensor, size_wh: tuple[int, int], quota: Quota) -> Proposals:
    """Keep the best distinct boxes among one image's (A, classes + 4) outputs."""
    best, chosen = dense[:, : len(CLASSES)].amax(1).float().topk(min(CANDIDATES, len(dense)))
    likely = best > quota.least_logit
    best, chosen = best[likely], chosen[likely]
    boxes, logits = decode(dense[chosen], cells[chosen])
    boxes = boxes.clamp(min=0).minimum(boxes.new_tensor(size_wh * 2))
    kept = nms(boxes, best, OVERLAP)[: quota.most]
    return Proposals(boxes[kept], logits[kept])
