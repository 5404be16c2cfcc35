"""Train or fine-tune a detector, on labelled photos or on footage that a teacher labels."""

import functools
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from app.logs import show_logs
from models.detector import Detector
from models.errors import InputError
from models.extras import needing_torch
from models.files import files_under, printable
from models.pictures import decoding
from models.pictures.sources import read_picture
from models.training import options as training
from models.training.options import TrainingOptions
from models.training.outputs import Outputs

log = logging.getLogger(__name__)

DEFAULT_FRAMES = 200


def add_arguments(parser: ArgumentParser) -> None:
    training.add_arguments(parser)
    add = parser.add_argument
    add("--teacher", metavar="MODEL", help="label the data, which is photos or video, with this")
    add("--frames", type=int, help=f"how many the teacher labels (default: {DEFAULT_FRAMES})")


def run(options: Namespace) -> None:
    given = dict(vars(options))
    teacher, frames = given.pop("teacher"), given.pop("frames")
    if frames is not None and (frames < 1 or not teacher):
        raise InputError("--frames must be at least 1, and needs --teacher")
    chosen = TrainingOptions.of(given)
    Outputs(chosen).check()
    show_logs("%(message)s")
    with needing_torch("training"):
        from models.training.loop import train
    train(_label(chosen, teacher, frames or DEFAULT_FRAMES) if teacher else chosen)


def _label(options: TrainingOptions, teacher: str, count: int) -> TrainingOptions:
    from app.media import video
    from models.training.teacher import Footage, label_once

    outputs, files = Outputs(options), [options.data]
    if options.data.is_dir():
        own = outputs.frames.resolve(), outputs.plot.resolve()
        files = files_under(options.data, decoding.SUFFIXES | video.SUFFIXES)
        files = [each for each in files if not any(map(each.resolve().is_relative_to, own))]
    footage = Footage(files, functools.partial(_frames, files))
    load = functools.partial(Detector.load, teacher, device=options.device, detr=options.detr)
    return label_once(footage, count, teacher, load, options)


def _frames(files: Sequence[Path]) -> Iterator[Callable[[], Image.Image]]:
    from app.media import video

    for path in files:
        if path.suffix.lower() not in video.SUFFIXES:
            yield functools.partial(_photo, path)
            continue
        try:
            with video.open_video(path) as frames:
                yield from (frame.render for frame in frames)
        except InputError as error:  # Cameras' recordings are often cut, and the rest is of use.
            log.warning("%s: %s", printable(path), error)


def _photo(path: Path) -> Image.Image:
    from models.training.teacher import KEPT_SIDE

    try:
        return read_picture(path, KEPT_SIDE).image
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}") from error
