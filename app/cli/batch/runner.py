"""Taking each source to a job, in order. A file that fails is reported, and the rest go on."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Protocol, TypeVar

import av

from app.cli.batch.footage import Footage, open_footage, thinned
from app.cli.batch.plan import Source
from app.cli.batch.progress import Progress, tell
from app.media.pipeline import in_order
from app.media.video import VideoFrame
from app.scheduler import Scheduler
from models.detector import Detector
from models.errors import InputError
from models.files import printable

Done = TypeVar("Done")


class VideoJob(Protocol):
    def do_video(self, source: Source, video: Footage, frames: Iterator[VideoFrame]) -> None: ...


class Job(VideoJob, Protocol[Done]):
    @property
    def threads(self) -> int:
        """How many pictures to work on at once."""

    def work_on_photo(self, source: Source) -> Done:
        """Do everything but write. Several threads do this at once."""

    def save_photo(self, source: Source, done: Done) -> None: ...


@contextmanager
def shared(detector: Detector) -> Iterator[tuple[Detector, int]]:
    """Yield the detector behind a scheduler, and the number of threads that keep it busy."""
    with Scheduler(detector.backend) as scheduler:
        yield scheduler.attach(detector), scheduler.streams * scheduler.max_batch + 1


def run(
    job: Job[Done], sources: Sequence[Source], writes_stdout: bool = False, fps: float | None = None
) -> None:
    """Raise at the end if an input failed, and at once if an output does."""
    if sources[0].camera:
        return run_video(job, sources[0], writes_stdout, fps)
    is_long = len(sources) > 1 or sources[0].is_video
    failures = 0
    with closing(Progress(len(sources), is_long and _has_room(writes_stdout))) as progress:
        for is_video, group in itertools.groupby(sources, lambda source: source.is_video):
            alike = list(group)
            faults = (
                (_video(job, each, progress, fps) for each in alike)
                if is_video
                else _photos(job, alike)
            )
            for source, fault in zip(alike, faults, strict=True):
                if fault:
                    tell(source, _cause(fault))
                    failures += 1
                progress.file_done()
    if failures:
        raise InputError(f"{failures} of {len(sources)} files could not be done in full")


def run_video(job: VideoJob, source: Source, writes_stdout: bool, fps: float | None) -> None:
    with closing(Progress(1, not source.camera and _has_room(writes_stdout))) as progress:
        if fault := _video(job, source, progress, fps):
            raise InputError(printable(f"{source}: {_cause(fault)}"))
        progress.file_done()


def _has_room(writes_stdout: bool) -> bool:
    """Tell whether a bar can be shown, which it cannot in a log that holds the results too."""
    return sys.stderr.isatty() or not writes_stdout


def _cause(fault: Exception) -> object:
    return getattr(fault, "strerror", None) or fault


def _photos(job: Job[Done], sources: list[Source]) -> Iterator[Exception | None]:
    outcomes = in_order(partial(_attempt, job), sources, job.threads)
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, Exception):
            yield outcome
        else:
            job.save_photo(source, outcome)
            yield None


def _attempt(job: Job[Done], source: Source) -> Done | Exception:
    try:
        return job.work_on_photo(source)
    except (InputError, OSError) as error:
        return error


def _video(
    job: VideoJob, source: Source, progress: Progress, fps: float | None
) -> Exception | None:
    try:
        with open_footage(source, fps) as video:
            job.do_video(source, video, progress.frames(thinned(video, fps), video.duration))
    except (InputError, av.FFmpegError) as error:
        return error
    return None
