"""The `streetpool` command. Each part is imported as it runs, so `--help` needs no torch."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from app.logs import show_logs
from app.settings import Settings
from models.config import CLASSES, DEFAULT_SIZE
from models.detections import DEFAULT_DETECTIONS, SearchOptions
from models.errors import InputError

if TYPE_CHECKING:
    from models.detector import Detector


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["train"]:
        from models.training.__main__ import main as train

        return train(arguments[1:], "streetpool train")
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("streetpool", description="Find cars and pedestrians.")
    parser.add_argument("--version", action="version", version=version("streetpool"))
    command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser

    serve = command(
        "serve",
        help="run the HTTP service",
        epilog="Each option is also a variable: --api-key is STREETPOOL_API_KEY.",
    )
    serve.set_defaults(run=_serve)
    for name in Settings.model_fields:
        serve.add_argument(_flag(name), help=_help(name))

    detect = command("detect", help="detect in pictures, folders and videos")
    detect.set_defaults(run=_detect)
    add = detect.add_argument
    add("inputs", nargs="+", type=Path, metavar="PATH", help="a picture, a folder or a video")
    add("--format", choices=["jsonl", "coco", "yolo"], default="jsonl", help="(default: jsonl)")
    add("--out", type=Path, help="a file, or a folder for yolo (default: standard output)")
    add("--draw", type=Path, metavar="DIR", help="also write annotated copies to this folder")
    add("--min-score", type=float, help="from 0 to 1 (default: the model's threshold)")
    add("--labels", default=",".join(CLASSES), help="(default: %(default)s)")
    add("--max-detections", type=int, default=DEFAULT_DETECTIONS, help="(default: %(default)s)")
    _add_model_options(detect)

    command("train", help="train or fine-tune a detector")

    evaluate = command("evaluate", help="measure a model's accuracy on labelled photos")
    evaluate.set_defaults(run=_evaluate)
    add = evaluate.add_argument
    add("data", type=Path, help="a COCO JSON file, a Pascal VOC folder or a YOLO folder")
    add("--images", type=Path, help="the folder of a COCO file's photos (default: the file's own)")
    add("--metric", choices=["coco", "voc"], default="coco", help="voc is VOC 2007's 11-point AP")
    add("--without-head", action="store_true", help="score the proposals alone")
    add("--save-threshold", action="store_true", help="store the best-F1 threshold in --model")
    add("--json", action="store_true", help="print JSON, not a table")
    _add_model_options(evaluate)
    return parser


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=int, default=DEFAULT_SIZE, help="the long side that the model sees")
    add("--tile", action="store_true", help="also search tiles, for small objects in large frames")
    for name in ("model", "detr", "device", "runtime"):
        add(_flag(name), default=Settings.model_fields[name].default, help=_help(name))


def _help(name: str) -> str:
    field = Settings.model_fields[name]
    return f"{field.description}" + (f" (default: {field.default})" if field.default else "")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _load(options: argparse.Namespace) -> "Detector":
    from models.detector import Detector

    return Detector.load(
        options.model, device=options.device, runtime=options.runtime, detr=options.detr
    )


def _serve(options: argparse.Namespace) -> None:
    given = {k: v for k, v in vars(options).items() if k in Settings.model_fields and v is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        name, reason = next((str(fault["loc"][0]), fault["msg"]) for fault in error.errors())
        raise InputError(f"{_flag(name)} or STREETPOOL_{name.upper()}: {reason}") from error
    from app.http.server import serve

    show_logs()
    serve(settings)


def _detect(options: argparse.Namespace) -> None:
    labels = options.labels.lower().replace(",", " ").split()
    query = SearchOptions(
        options.min_score, labels, options.max_detections, options.size, options.tile
    )
    from app.cli.batch import Plan, run

    show_logs("%(message)s")
    plan = Plan.of(options.inputs, options.format, options.out, options.draw)
    if failures := run(plan, _load(options), query):
        raise InputError(f"{failures} of {len(plan.sources)} files could not be done")


def _evaluate(options: argparse.Namespace) -> None:
    from models.checkpoint import PRESETS, Checkpoint
    from models.datasets import read_dataset
    from models.evaluation import evaluate, without_head

    show_logs("%(message)s")
    SearchOptions(size=options.size)
    if options.save_threshold and (options.model in PRESETS or options.without_head):
        raise InputError("--save-threshold needs a checkpoint's path in --model, and its head")
    photos, detector = read_dataset(options.data, options.images, "val"), _load(options)
    detector = without_head(detector) if options.without_head else detector
    report = evaluate(detector, photos, options.metric, options.size, options.tile)
    print(json.dumps(asdict(report)) if options.json else report)
    if options.save_threshold:
        if report.best_f1_threshold is None:
            raise InputError("the model found nothing, so there is no threshold to save")
        threshold = int(100 * report.best_f1_threshold) / 100
        replace(Checkpoint.load(options.model), threshold=threshold).save(Path(options.model))
