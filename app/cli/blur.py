"""Hide the people and cars in pictures, folders and videos."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial
from pathlib import Path

from app.cli.arguments import add_inputs, add_model_options, load_detector
from app.logs import show_logs
from models.spec import DEFAULT_SIZE


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the blurred copies")
    add("--min-score", type=float, help="from 0 to 1 (default: far lower than for detection)")
    add("--size", type=int, default=DEFAULT_SIZE, help="the long side that the model sees")
    add("--tile", action=BooleanOptionalAction, help="search tiles (default: of large pictures)")
    add_inputs(parser)
    add_model_options(parser)


def run(options: Namespace) -> None:
    from app.cli.batch import runner
    from app.cli.batch.blurring import BlurringJob
    from app.cli.batch.plan import plan
    from app.media.privacy import search_options

    show_logs("%(message)s")
    options_for = partial(
        search_options,
        min_score=options.min_score,
        labels=options.labels,
        size=options.size,
        tile=options.tile,
    )
    sources = plan(options.inputs, copies=options.out, overwrite=options.overwrite)
    model = load_detector(options)
    model.resolve(options_for((1, 1)))  # A wrong option is refused once, and not for each file.
    with runner.shared(model) as (detector, threads):
        runner.run(BlurringJob(detector, threads, options_for), sources)
