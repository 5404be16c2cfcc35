"""A step's crops as a few tensors, however many crops and boxes there are.

Shapes: N crops, G true boxes over all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

# The head sees this many boxes a crop. Those beyond the proposer's stand for a caller's boxes.
PROPOSALS = 40
# Of those, this share lies loosely around objects, or this much for each object if that is less.
LOOSE_SHARE, LOOSE_SHARE_EACH = 2 / 3, 0.2


class Crop(NamedTuple):
    """A picture, the corners of its boxes, their classes, and which are to be ignored."""

    picture: Image.Image
    boxes: NDArray[np.float64]
    labels: NDArray[np.int64]
    ignored: NDArray[np.bool_]

    @classmethod
    def showing(cls, picture: Image.Image, parts: Sequence["Crop"]) -> Self:
        """Return a picture with the boxes of all these parts."""
        _, *fields = zip(*parts, strict=True)
        return cls(picture, *map(np.concatenate, fields))


class Truth(NamedTuple):
    """(G, 4) boxes, their (G,) classes, which are to be ignored, and the crop that each is in."""

    boxes: Tensor
    labels: Tensor
    ignored: Tensor
    crops: Tensor


class Batch(NamedTuple):
    """(N, side, side, 3) uint8 pixels, their truth, and (N, PROPOSALS, 4) spare proposals."""

    pixels: Tensor
    truth: Truth
    spare: Tensor

    @classmethod
    def of(cls, crops: Sequence[Crop], rng: Generator) -> Self:
        _, boxes, labels, ignored = Crop.showing(crops[0].picture, crops)
        owners = np.repeat(np.arange(len(crops)), [len(each.boxes) for each in crops])
        truth = Truth(*map(torch.from_numpy, (boxes.astype(np.float32), labels, ignored, owners)))
        pixels = np.stack([np.asarray(each.picture) for each in crops])
        spare = np.stack([_spare_boxes(each, rng) for each in crops], dtype=np.float32)
        return cls(torch.from_numpy(pixels), truth, torch.from_numpy(spare))

    def to(self, device: torch.device) -> "Batch":
        pixels, spare, *truth = (
            each.to(device, non_blocking=True) for each in (self.pixels, self.spare, *self.truth)
        )
        return Batch(pixels, Truth(*truth), spare)


def _spare_boxes(crop: Crop, rng: Generator) -> NDArray[np.float64]:
    """Return loose boxes around objects and random ones, mixed."""
    side, objects = crop.picture.width, crop.boxes[~crop.ignored]
    centre = side * rng.random((PROPOSALS, 2))
    size = 0.7 * rng.random((PROPOSALS, 1)) + 0.3 * rng.random((PROPOSALS, 2))
    half = 4 * (side / 8) ** size
    boxes: NDArray[np.float64] = np.hstack([centre - half, centre + half])

    loose = rng.random(PROPOSALS) < min(LOOSE_SHARE, LOOSE_SHARE_EACH * len(objects))
    around = rng.choice(objects, loose.sum())
    slack = np.maximum(rng.normal(0.05, 0.15, around.shape), -0.35)
    size = around[:, 2:] - around[:, :2]
    boxes[loose] = around + slack * np.hstack([-size, size])
    return boxes.clip(0, side)
