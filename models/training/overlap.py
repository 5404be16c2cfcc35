"""How (..., 4) boxes overlap. Unlike torchvision's, these broadcast and never wait for a GPU."""

import torch
from torch import Tensor

TINY = 1e-7
# A cube is flat where boxes barely meet, so some plain GIoU loss stays to draw them together.
PLAIN_WEIGHT, CUBED_WEIGHT = 0.8, 2.4


def area(boxes: Tensor) -> Tensor:
    return _between(boxes[..., :2], boxes[..., 2:])


def shared_area(a: Tensor, b: Tensor) -> Tensor:
    return _between(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared + TINY)


def looseness(a: Tensor, b: Tensor) -> Tensor:
    """GIoU loss, mostly cubed (He et al. 2021), so that boxes which nearly fit pull hardest."""
    shared = shared_area(a, b)
    union = area(a) + area(b) - shared
    hull = _between(torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:]))
    fit = shared / (union + TINY) - (hull - union) / (hull + TINY)
    return PLAIN_WEIGHT * (1 - fit) + CUBED_WEIGHT * (1 - fit.clamp(min=0) ** 3)


def _between(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).clamp(min=0).unbind(-1)
    return width * height
