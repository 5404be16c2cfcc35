"""Measure a model's accuracy on labelled photos."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path

from app.cli.arguments import add_model_options, add_view_options, load_detector
from app.logs import show_logs
from models.detections import SearchOptions
from models.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a COCO JSON file, a Pascal VOC folder or a YOLO folder")
    add("--images", type=Path, help="the folder of a COCO file's photos (default: the file's own)")
    add("--metric", choices=["coco", "voc"], default="coco", help="voc is VOC 2007's 11-point AP")
    add("--without-head", action="store_true", help="score the proposals alone")
    add("--save-threshold", action="store_true", help="store the best-F1 threshold in --model")
    add("--json", action="store_true", help="print JSON, not a table")
    add_view_options(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    from models.checkpoint import PRESETS, Checkpoint
    from models.datasets import read_dataset
    from models.evaluation import evaluate, without_head

    show_logs("%(message)s")
    SearchOptions(size=options.size)
    if options.save_threshold and (options.model in PRESETS or options.without_head):
        raise InputError("--save-threshold needs a checkpoint's path in --model, and its head")
    dataset, detector = read_dataset(options.data, options.images, "val"), load_detector(options)
    detector = without_head(detector) if options.without_head else detector
    report = evaluate(detector, dataset, options.metric, options.size, options.tile)
    print(json.dumps(asdict(report)) if options.json else report)
    if options.save_threshold:
        if report.best_f1_threshold is None:
            raise InputError("the model found nothing, so there is no threshold to save")
        threshold = int(100 * report.best_f1_threshold) / 100
        stored = Checkpoint.load(options.model)
        replace(stored, spec=replace(stored.spec, threshold=threshold)).save(Path(options.model))
