"""A model's own description, as its checkpoint records it."""

from dataclasses import dataclass, field
from typing import Any

STRIDES = (8, 16, 32)
SCALES = tuple(1 / stride for stride in STRIDES)
# The long side that the network sees unless asked otherwise, and the colour that pads it.
DEFAULT_SIZE = 640
PADDING = (124, 116, 104)
# Up to that side, a picture is padded to the first of these widths and heights that holds it: a
# camera recorder's crop, 16:9, 4:3 and a square. Each is compiled apart, and holds its own memory.
COMMON_SIZES = ((320, 320), (640, 384), (640, 480), (640, 640))
# What the presets find, and other names for it.
STREET_CLASSES = ("pedestrian", "car")
ALIASES = {"person": "pedestrian"}


@dataclass(frozen=True)
class NetworkConfig:
    """The shape of a network. The defaults are those of `small` before pruning.

    Attributes:
        trunk: the name of a module in `models.network.trunks`.
        inner_widths: what the trunk's inner layers were pruned to; empty if they were not.
        plain_stem: whether three plain convolutions stand for MobileNet's first layers.
        channels: the width of the feature pyramid.
        context: the width of the spatial pyramid over the coarsest map; 0 for none.
        hidden: the width of the head.
        levels: the side of each grid that the head pools a box to.
        pooling: the name of the head's reduction.
    """

    trunk: str = "mobilenet"
    inner_widths: tuple[int, ...] = ()
    plain_stem: bool = False
    channels: int = 64
    context: int = 128
    hidden: int = 384
    levels: tuple[int, ...] = (6, 3, 2, 1)
    pooling: str = "max"

    @property
    def bins(self) -> int:
        return sum(n * n for n in self.levels)


@dataclass(frozen=True)
class Scoring:
    """How a network's outputs become detections. The defaults were fitted on the dev set.

    Attributes:
        trust: the share of the head's change to a proposal's logit that counts. Of several
            proposals that it moves to one object, only the proposer knows which started best.
        slope, offset: the head predicts a box's IoU. This line takes that logit to the logit of
            the box being right.
        same: boxes that overlap this much are one object, and are averaged.
        softness: a box that overlaps a better one by less keeps exp(-IoU² / softness) of its score.
        weak: a proposal under this logit has no part in a confident detection, so a high threshold
            spares the head its work. By default none is weak.
    """

    trust: float = 0.5
    slope: float = 1.6
    offset: float = 1.2
    same: float = 0.7
    softness: float = 0.4
    weak: float = -100.0


@dataclass(frozen=True)
class ModelSpec:
    """All that is known of a model but its weights.

    Attributes:
        padded: whether a picture is padded to the network's input, or else stretched.
        training: a record of what it learnt from, in JSON's types.
    """

    config: NetworkConfig = field(default_factory=NetworkConfig)
    classes: tuple[str, ...] = STREET_CLASSES
    threshold: float = 0.5
    scoring: Scoring = field(default_factory=Scoring)
    padded: bool = True
    crops_seen: int = 0
    training: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold must be from 0 to 1, got {self.threshold}")
        named = {name for name in self.classes if isinstance(name, str) and name}
        if not 0 < len(named) == len(self.classes):
            raise ValueError(f"classes must be distinct names, got {self.classes}")
