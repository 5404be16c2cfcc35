"""Detect in pictures, folders and videos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.arguments import add_model_options, add_view_options, load_detector
from app.logs import show_logs
from models.detections import DEFAULT_DETECTIONS, SearchOptions
from models.errors import InputError
from models.spec import STREET_CLASSES


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="PATH", help="a picture, a folder or a video")
    add("--format", choices=["jsonl", "coco", "yolo"], default="jsonl", help="(default: jsonl)")
    add("--out", type=Path, help="a file, or a folder for yolo (default: standard output)")
    add("--draw", type=Path, metavar="DIR", help="also write annotated copies to this folder")
    add("--min-score", type=float, help="from 0 to 1 (default: the model's threshold)")
    add("--labels", default=",".join(STREET_CLASSES), help="(default: %(default)s)")
    add("--max-detections", type=int, default=DEFAULT_DETECTIONS, help="(default: %(default)s)")
    add_view_options(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    labels = options.labels.lower().replace(",", " ").split()
    query = SearchOptions(
        options.min_score, labels, options.max_detections, options.size, options.tile
    )
    from app.cli.batch import Plan, run

    show_logs("%(message)s")
    plan = Plan.of(options.inputs, options.format, options.out, options.draw)
    if failures := run(plan, load_detector(options), query):
        raise InputError(f"{failures} of {len(plan.sources)} files could not be done")
