"""Trunks: the pretrained part of a network. Each is one module here, named in `NetworkConfig`.

Shapes: N images, K proposals.
"""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from models.errors import CheckpointError
from models.network.proposer import Bounds, Proposals
from models.spec import ModelSpec

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


class Trunk(nn.Module):
    """Turns (N, H, W, 3) uint8 pixels into channels-last maps at strides 8, 16 and 32.

    A trunk that detects by itself returns a fourth tensor, its (N, ...) queries, and overrides
    `propose`, `offer`, `hint_names` and `advise` to make use of them.

    Attributes:
        widths: the channels of the three maps.
        frozen: it is never trained, and no checkpoint holds it.
        padded: it takes padding in its stride. If not, pictures are stretched to whole cells.
        balanced, whole, reading_whole, reading_pixels: patterns of the layers that run in int8, in
            each of the ways that `models.export.int8` describes.
    """

    widths: Sequence[int]
    frozen, padded = False, True
    balanced: ClassVar[Sequence[str]] = ()
    whole: ClassVar[Sequence[str]] = ()
    reading_whole: ClassVar[Sequence[str]] = ()
    reading_pixels: ClassVar[Sequence[str]] = ()

    def __init__(self, spec: ModelSpec, pretrained: bool, files: Path | None) -> None:
        super().__init__()

    def fuse(self) -> None:
        """Compile what gains from it when a GPU runs this, frozen, on many batches of one size."""

    def propose(self, queries: Tensor, dense: Proposals, bounds: Bounds) -> Proposals:
        """Return one image's proposals, given the dense network's."""
        return dense

    def offer(self, queries: Tensor, dense: Proposals, most: int) -> Proposals:
        """Do as `propose` in shapes that are fixed: a row that it would drop is not `scored`."""
        return dense

    @staticmethod
    def hint_names(classes: Sequence[str]) -> list[str]:
        return []

    def advise(self, queries: Tensor, boxes: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """Return (K, hints) about one image's boxes, and the (K, 1) reach of the head's moves."""
        return boxes[:, :0], torch.full_like(boxes[:, :1], torch.inf)


def trunk_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def find_trunk(name: str) -> type[Trunk]:
    if name not in trunk_names():
        raise CheckpointError(f"unknown trunk {name!r}; there are {', '.join(trunk_names())}")
    module = import_module(f"{__name__}.{name}").__name__
    (trunk,) = (each for each in Trunk.__subclasses__() if each.__module__ == module)
    return trunk


class Normalise(nn.Module):
    """Turns (N, H, W, 3) uint8 pixels into the channels-last input of an ImageNet model."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN), persistent=False)
        self.gain = nn.Buffer(1 / torch.tensor(IMAGENET_STD), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # Whole rows at a time: broadcasting over three channels does not vectorise.
        width = pixels.shape[2]
        rows = pixels.flatten(2).to(self.mean.dtype) - self.mean.repeat(width)
        return (rows * self.gain.repeat(width)).view(pixels.shape).permute(0, 3, 1, 2)
