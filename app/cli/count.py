"""Count what crosses lines and enters zones, in a video or at a camera."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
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

# A car park or a square holds more than `detect` gives by default.
MOST_OBJECTS = 300


def add_arguments(parser: ArgumentParser) -> None:
    def add_place(flag: str, shape: str, about: str) -> None:
        add(flag, action="append", default=[], metavar=shape, help=f"{about}; may be repeated")

    add = parser.add_argument
    add_place("--line", "NAME=X,Y,X,Y", "in pixels; drawn from left to right, its in is downwards")
    add_place("--zone", "NAME=X,Y,X,Y,X,Y", "three corners or more")
    add_place("--ignore", "X,Y,X,Y,X,Y", "an area in which nothing is tracked")
    add("--every", type=float, default=60, help="seconds in each row (default: %(default)s)")
    add("--out", type=Path, help="the CSV file (default: standard output)")
    add("--draw", type=Path, metavar="DIR", help="also write a drawn video and the chart here")
    add("--chart", type=Path, metavar="FILE", help="write the chart to this SVG file")
    add_inputs(parser, "a video, or a camera's URL")
    add_search_options(parser, MOST_OBJECTS)
    add_model_options(parser)


def run(options: Namespace) -> None:
    from app.cli.batch import runner
    from app.cli.batch.counting import CountingJob
    from app.cli.batch.plan import check_outputs, plan
    from models.tracking import Places
    from models.tracking.tally import check_interval

    ignored = [_numbers(text, "--ignore") for text in options.ignore]
    places = Places.of(_named(options.line, "--line"), _named(options.zone, "--zone"), ignored)
    if not places.lines and not places.zones:
        raise InputError("say where to count, with --line NAME=X,Y,X,Y or --zone NAME=X,Y,X,Y,X,Y")
    if options.chart and options.chart.suffix.lower() != ".svg":
        raise InputError("the chart is an SVG file: end the name of --chart with .svg")
    check_interval(options.every)
    search = search_options(options)

    show_logs("%(message)s")
    source, *others = plan(
        options.inputs,
        takes_camera=True,
        copies=options.draw,
        report=options.out,
        overwrite=options.overwrite,
    )
    if others:
        raise InputError("the CSV has no column for a file's name: count one video at a time")
    if not source.is_video:
        raise InputError(f"counts need video, and {printable(source)} is none by its name")
    chart = options.chart or (source.copy and source.copy.with_suffix(".svg"))
    check_outputs([source], [options.out, chart], options.overwrite)

    model = load_detector(options)
    search = model.resolve(search)
    with runner.shared(model) as (detector, threads):
        job = CountingJob(detector, threads, search, places, options.every, options.out, chart)
        runner.run_video(job, source, options.out is None, options.fps)


def _named(texts: Sequence[str], flag: str) -> dict[str, list[float]]:
    places: dict[str, list[float]] = {}
    for text in texts:
        name, _, numbers = (part.strip() for part in text.rpartition("="))
        if not name:
            raise InputError(f"{flag} needs a name, as in {flag} gate={printable(numbers):.80}")
        if name in places:
            raise InputError(f"{flag} {name!r} is given twice; rename one")
        places[name] = _numbers(numbers, f"{flag} {name!r}")
    return places


def _numbers(text: str, title: str) -> list[float]:
    try:
        return list(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"{title} takes pixels with commas, X,Y,X,Y; got {text!r:.80}") from None
