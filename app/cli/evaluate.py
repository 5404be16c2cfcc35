"""Measure a model's accuracy on labelled photos."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path

from app.cli.arguments import add_model_options, add_view_options, load_detector
from app.logs import show_logs
from models.checkpoint import PRESETS, Checkpoint
from models.detections import SearchOptions, parse_labels
from models.errors import InputError
from models.files import check_writable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a COCO JSON file, a Pascal VOC folder or a YOLO folder")
    add("--images", type=Path, help="the photos' folder, where they do not lie with the labels")
    add("--classes", help="score only these, such as pedestrian,car (default: the model's)")
    add("--map", help="count names in the data as others, such as van=car,rider=pedestrian")
    add("--metric", choices=["coco", "voc"], default="coco", help="voc is VOC 2007's 11-point AP")
    add("--without-head", action="store_true", help="score the proposals alone")
    add("--save-threshold", action="store_true", help="store the best-F1 threshold in --model")
    add("--json", action="store_true", help="print JSON, not a table")
    add_view_options(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    from models.datasets import read_dataset
    from models.datasets.names import parse_mapping
    from models.evaluation import evaluate, without_head

    show_logs("%(message)s")
    SearchOptions(size=options.size)
    mapping = None if options.map is None else parse_mapping(options.map)
    if options.save_threshold:
        if options.model in PRESETS or not Path(options.model).is_file() or options.without_head:
            raise InputError("--save-threshold needs a checkpoint's path in --model, and its head")
        check_writable(Path(options.model))
    detector = load_detector(options)
    detector = without_head(detector) if options.without_head else detector
    classes = parse_labels(options.classes, detector.classes)
    dataset = read_dataset(options.data, options.images, "val", classes, mapping)
    report = evaluate(detector, dataset, options.metric, options.size, options.tile)
    print(json.dumps(asdict(report)) if options.json else report)
    if options.save_threshold:
        _save_threshold(Path(options.model), report.fitted_threshold)


def _save_threshold(path: Path, threshold: float | None) -> None:
    if threshold is None:
        raise InputError("the model found nothing, so there is no threshold to save")
    stored = Checkpoint.load(path)
    replace(stored, spec=replace(stored.spec, threshold=threshold)).save(path)
