"""Detect in pictures, folders and videos."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from app.cli.arguments import add_inputs, add_model_options, add_view_options, load_detector
from app.logs import show_logs
from models.detections import DEFAULT_DETECTIONS, SearchOptions
from models.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=["jsonl", "coco", "yolo"], default="jsonl", help="(default: jsonl)")
    add("--out", type=Path, help="a file, or a folder for yolo (default: standard output)")
    add("--draw", type=Path, metavar="DIR", help="also write annotated copies to this folder")
    add("--no-labels", action="store_true", help="draw boxes without names and scores")
    add("--min-score", type=float, help="from 0 to 1 (default: the model's threshold)")
    add("--max-detections", type=int, default=DEFAULT_DETECTIONS, help="(default: %(default)s)")
    add_inputs(parser)
    add_view_options(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    if options.format == "yolo" and options.out is None:
        raise InputError("--format yolo writes a file for each picture: give --out FOLDER")
    search = SearchOptions(
        options.min_score, options.labels, options.max_detections, options.size, options.tile
    )
    from app.cli.batch import runner
    from app.cli.batch.detection import DetectionJob
    from app.cli.batch.plan import plan
    from app.cli.batch.writers import WRITERS

    show_logs("%(message)s")
    sources = plan(
        options.inputs,
        copies=options.draw,
        labels=options.out if options.format == "yolo" else None,
        report=None if options.format == "yolo" else options.out,
        overwrite=options.overwrite,
    )
    model = load_detector(options)
    search = model.resolve(search)
    with (
        runner.shared(model) as (detector, threads),
        closing(WRITERS[options.format](options.out, model.name, model.classes)) as writer,
    ):
        job = DetectionJob(detector, threads, search, writer, not options.no_labels)
        runner.run(job, sources, writes_stdout=options.out is None)
