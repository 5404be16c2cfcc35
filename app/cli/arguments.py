"""The options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from app.settings import Settings
from models.spec import DEFAULT_SIZE

if TYPE_CHECKING:
    from models.detector import Detector


def add_inputs(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="PATH", help="a picture, a folder or a video")
    add("--labels", help="classes, with commas (default: all of the model's)")
    add("--overwrite", action="store_true", help="replace outputs that exist")


def add_view_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=int, default=DEFAULT_SIZE, help="the long side that the model sees")
    add("--tile", action="store_true", help="also search tiles, for small objects in large frames")


def add_model_options(parser: ArgumentParser) -> None:
    for name in ("model", "detr", "device", "runtime"):
        parser.add_argument(
            flag(name), default=Settings.model_fields[name].default, help=about(name)
        )


def load_detector(options: Namespace) -> "Detector":
    from models.detector import Detector

    return Detector.load(
        options.model, device=options.device, runtime=options.runtime, detr=options.detr
    )


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def about(setting: str) -> str:
    field = Settings.model_fields[setting]
    return f"{field.description}" + (f" (default: {field.default})" if field.default else "")
