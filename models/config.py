"""The shape of a network, as a checkpoint records it."""

import re
from dataclasses import dataclass

CLASSES = ("pedestrian", "car")
STRIDES = (8, 16, 32)
# The long side that the network sees unless asked otherwise, and the colour that pads it.
DEFAULT_SIZE = 640
PADDING = (124, 116, 104)
MOBILENET, DETR = "mobilenetv3_large_100.ra_in1k", "facebook/detr-resnet-50"


@dataclass(frozen=True)
class NetworkConfig:
    """The defaults are the `small` preset; `large` differs only in its backbone."""

    backbone: str = MOBILENET
    channels: int = 64
    hidden: int = 384
    levels: tuple[int, ...] = (6, 3, 2, 1)
    pooling: str = "max"

    def __post_init__(self) -> None:
        # timm would read a prefix such as "hf-hub:" as an order to fetch something.
        if not (self.uses_detr or re.fullmatch(r"mobilenetv3_[\w.]+", self.backbone)):
            raise ValueError(f"unknown backbone {self.backbone!r}")

    @property
    def uses_detr(self) -> bool:
        return self.backbone == DETR

    @property
    def pooled_width(self) -> int:
        """The length of the vector that the head pools from each box."""
        return self.channels * sum(n * n for n in self.levels)
