"""Taking each source to a job, in order. A file that fails is reported, and the rest go on."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Protocol, TypeVar

import av

from app.cli.batch.plan import Source
from app.cli.batch.progress import Progress, tell
from app.media.pipeline import in_order
from app.media.video import Video, VideoFrame, open_video
from app.scheduler import Scheduler
from models.detector import Detector
from models.errors import InputError

Done = TypeVar("Done")


class Job(Protocol[Done]):
    @property
    def threads(self) -> int:
        """How many pictures to work on at once."""

    def work_on_photo(self, source: Source) -> Done:
        """Do everything but write. Several threads do this at once."""

    def save_photo(self, source: Source, done: Done) -> None: ...

    def do_video(self, source: Source, video: Video, frames: Iterator[VideoFrame]) -> None: ...


@contextmanager
def shared(detector: Detector) -> Iterator[tuple[Detector, int]]:
    """Yield the detector behind a scheduler, and the number of threads that keep it busy."""
    with Scheduler(detector.backend) as scheduler:
        yield scheduler.attach(detector), scheduler.streams * scheduler.max_batch + 1


def run(job: Job[Done], sources: Sequence[Source], writes_stdout: bool = False) -> None:
    """Raise at the end if an input failed, and at once if an output does."""
    is_long = len(sources) > 1 or sources[0].is_video
    shown, failures = is_long and (sys.stderr.isatty() or not writes_stdout), 0
    with closing(Progress(len(sources), shown)) as progress:
        for is_video, group in itertools.groupby(sources, lambda source: source.is_video):
            alike = list(group)
            for source, fault in _videos(job, alike, progress) if is_video else _photos(job, alike):
                if fault:
                    tell(source.path, getattr(fault, "strerror", None) or fault)
                    failures += 1
                progress.file_done()
    if failures:
        raise InputError(f"{failures} of {len(sources)} files could not be done in full")


def _photos(job: Job[Done], sources: list[Source]) -> Iterator[tuple[Source, Exception | None]]:
    outcomes = in_order(partial(_attempt, job), sources, job.threads)
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, Exception):
            yield source, outcome
        else:
            job.save_photo(source, outcome)
            yield source, None


def _attempt(job: Job[Done], source: Source) -> Done | Exception:
    try:
        return job.work_on_photo(source)
    except (InputError, OSError) as error:
        return error


def _videos(
    job: Job[Done], sources: list[Source], progress: Progress
) -> Iterator[tuple[Source, Exception | None]]:
    for source in sources:
        try:
            with open_video(source.path) as video:
                job.do_video(source, video, progress.frames(video))
        except (InputError, av.FFmpegError) as error:
            yield source, error
        else:
            yield source, None
