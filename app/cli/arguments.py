"""The options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from app.settings import Settings
from models.detections import DEFAULT_DETECTIONS, SearchOptions
from models.spec import DEFAULT_SIZE

if TYPE_CHECKING:
    from models.detector import Detector


def add_inputs(parser: ArgumentParser, kinds: str = "a picture, a folder or a video") -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help=kinds)
    add("--labels", help="classes, with commas (default: all of the model's)")
    add("--overwrite", action="store_true", help="replace outputs that exist")


def add_view_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=int, default=DEFAULT_SIZE, help="the long side that the model sees")
    add("--tile", action="store_true", help="also search tiles, for small objects in large frames")


def add_search_options(parser: ArgumentParser, max_detections: int = DEFAULT_DETECTIONS) -> None:
    add = parser.add_argument
    add("--min-score", type=float, help="from 0 to 1 (default: the model's threshold)")
    add("--max-detections", type=int, default=max_detections, help="(default: %(default)s)")
    add("--fps", type=_rate, help="most frames a second (default: 5 of a camera, all of a file)")
    add_view_options(parser)


def search_options(options: Namespace) -> SearchOptions:
    return SearchOptions(
        options.min_score, options.labels, options.max_detections, options.size, options.tile
    )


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


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < (rate := float(text)) < math.inf:
            return rate
    raise ArgumentTypeError("must be a number above 0")
