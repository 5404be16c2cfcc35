"""Detect in pictures, folders, videos and a camera, and track through video."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from app.cli.arguments import (
    add_inputs,
    add_model_options,
    add_search_options,
    load_detector,
    search_options,
)
from app.logs import show_logs
from models.errors import InputError
from models.files import printable

FORMATS = ("jsonl", "mot", "coco", "yolo")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--track", action="store_true", help="give each object in a video a number that it keeps")
    add("--format", choices=FORMATS, default="jsonl", help="(default: jsonl)")
    add("--out", type=Path, help="a file, or a folder for yolo (default: standard output)")
    add("--draw", type=Path, metavar="DIR", help="also write annotated copies to this folder")
    add("--no-labels", action="store_true", help="draw boxes without names and scores")
    add_inputs(parser, "a picture, a folder, a video, or a camera's URL")
    add_search_options(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    if options.format == "yolo" and options.out is None:
        raise InputError("--format yolo writes a file for each picture: give --out FOLDER")
    search, tracks = search_options(options), options.track or options.format == "mot"
    from app.cli.batch import runner
    from app.cli.batch.detection import DetectionJob
    from app.cli.batch.plan import plan
    from app.cli.batch.writers import WRITERS

    show_logs("%(message)s")
    sources = plan(
        options.inputs,
        takes_camera=True,
        copies=options.draw,
        labels=options.out if options.format == "yolo" else None,
        report=None if options.format == "yolo" else options.out,
        overwrite=options.overwrite,
    )
    if tracks and (photo := next((each for each in sources if not each.is_video), None)):
        raise InputError(f"tracks need video, and {printable(photo)} is none by its name")
    if options.format == "mot" and sources[1:]:
        raise InputError("--format mot has no field for a file's name: give one video")
    model = load_detector(options)
    search = model.resolve(search)
    with (
        runner.shared(model) as (detector, threads),
        closing(WRITERS[options.format](options.out, model.name, model.classes)) as writer,
    ):
        job = DetectionJob(detector, threads, search, writer, not options.no_labels, tracks)
        runner.run(job, sources, writes_stdout=options.out is None, fps=options.fps)
