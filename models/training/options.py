"""The options of a training run, and their command line. Importing this does not import torch."""

from argparse import ArgumentParser
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from models.datasets.names import parse_classes, parse_mapping
from models.errors import InputError

DEFAULT_MINUTES = 30.0
FRESH_RATE, FINE_TUNING_RATE = 2e-3, 4e-4
ADAPTING_STEPS, ADAPTING_RETAIN = 500, 0.5
TRUNKS = sorted(each.stem for each in Path(__file__).parents[1].glob("network/trunks/[!_]*.py"))


@dataclass(frozen=True)
class TrainingOptions:
    """What the command line gave, and whether a teacher labelled the data and the validation."""

    data: Path
    out: Path = Path("runs/model.safetensors")
    images: Path | None = None
    classes: tuple[str, ...] | None = None
    mapping: Mapping[str, str] | None = None
    val: Path | None = None
    val_images: Path | None = None
    no_val: bool = False
    start: str | None = None
    retain: float | None = None
    backbone: str | None = None
    channels: int | None = None
    freeze_trunk: bool = False
    imitate: str | None = None
    detr: Path | None = None
    resume: bool = False
    overwrite: bool = False
    minutes: float | None = None
    steps: int | None = None
    rate: float | None = None
    batch: int | None = None
    crop: int | None = None
    pooling: str | None = None
    levels: tuple[int, ...] | None = None
    seed: int = 0
    device: str = "auto"
    cache_gb: float = 2.0
    data_by_teacher: bool = False
    val_by_teacher: bool = False

    def __post_init__(self) -> None:
        for name in ("minutes", "steps", "rate"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < float("inf"):
                raise InputError(f"--{name} must be above 0, got {getattr(self, name)}")
        if self.batch is not None and self.batch < 2:
            raise InputError(f"--batch must be at least 2, got {self.batch}")
        if self.crop is not None and (self.crop < 64 or self.crop % 32):
            raise InputError(f"--crop must be a multiple of 32 from 64 up, got {self.crop}")
        if self.levels is not None and min(self.levels, default=0) < 1:
            raise InputError(f"--levels must each be at least 1, got {self.levels}")
        if self.channels is not None and (self.channels < 16 or self.channels % 16):
            raise InputError(f"--channels must be a multiple of 16 from 16 up, got {self.channels}")
        if self.channels and self.start:
            raise InputError("--channels is for a new network, so it cannot go with --from")
        if self.retain is not None and not 0 <= self.retain < 1:
            raise InputError(f"--retain must be from 0 to under 1, got {self.retain}")
        if self.retain and not self.start:
            raise InputError("--retain is a share of the weights in --from, so it needs that")
        if self.seed < 0:
            raise InputError(f"--seed must not be negative, got {self.seed}")
        if not 0 <= self.cache_gb < float("inf"):
            raise InputError(f"--cache-gb must be a number from 0 up, got {self.cache_gb}")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Take what the parser of `add_arguments` gave."""
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, parse in (("classes", parse_classes), ("mapping", parse_mapping)):
            if name in given:
                given[name] = parse(given[name])
        return cls(**given)

    @property
    def peak_rate(self) -> float:
        return self.rate or (FINE_TUNING_RATE if self.start else FRESH_RATE)

    @property
    def recipe(self) -> dict[str, str]:
        """The options that must not change when a run is resumed."""
        names = "minutes", "steps", "rate", "batch", "crop", "pooling", "levels", "backbone", "seed"
        chosen = {name: getattr(self, name) for name in (*names, "channels", "imitate", "retain")}
        chosen |= {"from": self.start, "freeze-trunk": self.freeze_trunk or None}
        return {name: "unset" if each is None else str(each) for name, each in chosen.items()}


def add_arguments(parser: ArgumentParser) -> None:
    add, default = parser.add_argument, TrainingOptions
    add("data", type=Path, help="a COCO JSON file, a Pascal VOC folder or a YOLO folder")
    add("--images", type=Path, help="the photos' folder, where they do not lie with the labels")
    add("--classes", help="learn only these, such as pedestrian,car (default: the data's)")
    add("--map", dest="mapping", metavar="MAP", help="merge names, such as van=car,bus=car")
    validation = parser.add_mutually_exclusive_group().add_argument
    validation("--val", type=Path, help="a set to score on (default: the data's own, or a tenth)")
    validation("--no-val", action="store_true", help="learn from every photo, and score none")
    add("--val-images", type=Path, help="the folder of --val's photos (default: --images)")
    add("--out", type=Path, help=f"the checkpoint to write (default: {default.out})")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin("--from", dest="start", metavar="MODEL", help="a preset or checkpoint to start from")
    origin("--backbone", choices=TRUNKS, help="start afresh, on this pretrained trunk")
    add(
        "--retain",
        type=float,
        help=f"the share of --from in the result (default: 0, or {ADAPTING_RETAIN} with --teacher)",
    )
    add("--channels", type=int, help="the width of a new network's pyramid (default: 64)")
    add("--freeze-trunk", action="store_true", help="train only the layers after the trunk")
    add("--imitate", metavar="MODEL", help="also learn to see each crop as this larger model does")
    add("--detr", type=Path, help="for large, a folder with DETR's files in place of the hub")
    add("--resume", action="store_true", help="go on with the interrupted run that wrote --out")
    add("--overwrite", action="store_true", help="replace what an earlier run wrote to --out")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget(
        "--minutes",
        type=float,
        help=f"the budget (default: {DEFAULT_MINUTES:g}, or {ADAPTING_STEPS} steps with --teacher)",
    )
    budget("--steps", type=int, help="the budget in steps, which makes a run repeatable")
    add(
        "--rate",
        type=float,
        help=f"the peak rate (default: {FRESH_RATE}, or {FINE_TUNING_RATE} with --from)",
    )
    add("--batch", type=int, help="crops a step (default: 16, or 8 for large)")
    add("--crop", type=int, help="a crop's side in pixels (default: 320, or 416 for large)")
    add(
        "--pooling",
        choices=["max", "avg", "mixed", "lp", "stochastic"],
        help="the head's reduction",
    )
    add("--levels", type=levels, help="the head's pyramid (default: 6,3,2,1)")
    add("--seed", type=int, help=f"(default: {default.seed})")
    add("--device", help="cpu, cuda, cuda:1 ... (default: a GPU when there is one)")
    add("--cache-gb", type=float, help=f"memory for decoded photos (default: {default.cache_gb:g})")


def levels(text: str) -> tuple[int, ...]:
    return tuple(int(level) for level in text.split(","))
