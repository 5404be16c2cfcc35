"""`streetpool detect`: pictures, folders and videos, one after another."""

import sys
from contextlib import nullcontext

import av
from tqdm import tqdm

from app.cli.plan import Plan, Source
from app.cli.writers import WRITERS, Result, Write
from app.media.drawing import as_jpeg, draw_boxes
from app.media.video import open_video, record
from models.detections import SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.files import replacing
from models.pictures.sources import read_picture

__all__ = ["Plan", "run"]


def run(plan: Plan, detector: Detector, query: SearchOptions) -> int:
    """Report each file that fails and go on; return how many did."""
    failures = 0
    with WRITERS[plan.format](plan, detector.name) as write:
        for source in tqdm(plan.sources, unit="file", disable=len(plan.sources) == 1 or None):
            try:
                if not source.is_video:
                    _do_picture(source, detector, query, write)
                elif plan.format == "jsonl":
                    _do_video(source, detector, query, write)
                else:
                    raise InputError(f"{plan.format} labels are for pictures; use jsonl for video.")
            except BrokenPipeError:
                raise
            except (InputError, OSError, av.FFmpegError) as error:
                cause = getattr(error, "strerror", None) or error
                tqdm.write(f"{source.path}: {cause}", sys.stderr)
                failures += 1
    return failures


def _do_picture(source: Source, detector: Detector, query: SearchOptions, write: Write) -> None:
    picture = read_picture(source.path, query.long_side)
    detections = detector.search(picture, query)
    write(Result(source, picture, detections, {}))
    if source.drawing:
        image = read_picture(source.path).image
        draw_boxes(image, detections)
        with replacing(source.drawing) as scratch:
            scratch.write_bytes(as_jpeg(image))


def _do_video(source: Source, detector: Detector, query: SearchOptions, write: Write) -> None:
    with (
        open_video(source.path) as video,
        record(source.drawing, video.rate) if source.drawing else nullcontext() as add,
    ):
        frames = tqdm(video, total=video.length, unit="frame", leave=False, disable=None)
        for index, (time, image) in enumerate(frames):
            picture = read_picture(image, query.long_side)
            detections = detector.search(picture, query)
            write(Result(source, picture, detections, {"frame": index, "time": round(time, 3)}))
            if add:
                draw_boxes(image, detections)
                add(time, image)
    if video.damaged:
        raise InputError(f"{video.damaged} damaged frame(s) were left out; the rest are done.")
