"""The options of a training run, and their command line. Importing this does not import torch."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from models.errors import InputError

DEFAULT_MINUTES = 30.0
FRESH_RATE, FINE_TUNING_RATE = 2e-3, 4e-4


@dataclass(frozen=True)
class TrainingOptions:
    data: Path
    out: Path = Path("runs/model.safetensors")
    images: Path | None = None
    start: str | None = None
    backbone: str | None = None
    detr: Path | None = None
    resume: bool = False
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
        if self.seed < 0:
            raise InputError(f"--seed must not be negative, got {self.seed}")
        if self.out.is_dir():
            raise InputError(f"--out names a folder, {self.out}; give a file's path")

    @property
    def peak_rate(self) -> float:
        return self.rate or (FINE_TUNING_RATE if self.start else FRESH_RATE)

    @property
    def recipe(self) -> dict[str, str]:
        """The options that must not change when a run is resumed."""
        names = "minutes", "steps", "rate", "batch", "crop", "pooling", "levels", "backbone", "seed"
        chosen = {"from": self.start} | {name: getattr(self, name) for name in names}
        return {name: "unset" if each is None else str(each) for name, each in chosen.items()}


def parse(arguments: Sequence[str], program: str) -> TrainingOptions:
    parser = argparse.ArgumentParser(
        program, description="Train or fine-tune a detector.", argument_default=argparse.SUPPRESS
    )
    add, default = parser.add_argument, TrainingOptions
    add("data", type=Path, help="a COCO JSON file, a Pascal VOC folder or a YOLO folder")
    add("--images", type=Path, help="the folder of a COCO file's photos (default: the file's own)")
    add("--out", type=Path, help=f"the checkpoint to write (default: {default.out})")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin("--from", dest="start", metavar="MODEL", help="a preset or checkpoint to start from")
    origin("--backbone", choices=["mobilenet", "detr"], help="start afresh as small or large did")
    add("--detr", type=Path, help="for large, a folder with DETR's files in place of the hub")
    add("--resume", action="store_true", help="go on with the interrupted run that wrote --out")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget("--minutes", type=float, help=f"the budget in time (default: {DEFAULT_MINUTES:g})")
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
    return TrainingOptions(**vars(parser.parse_args(arguments)))


def levels(text: str) -> tuple[int, ...]:
    return tuple(int(level) for level in text.split(","))
