"""Shares one model between callers: in turn, in batches, and only for those who still wait."""

import itertools
import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from models.backends import Backend, Frame, Prediction
from models.detector import Detector

log = logging.getLogger(__name__)

BLANK = Frame(np.zeros((192, 192, 3), np.uint8), (192, 192))


class SchedulerStoppedError(RuntimeError):
    """The scheduler was closed, or its model fails even on a blank frame."""


@dataclass(eq=False)
class _Caller:
    """Stands in for the backend of one attached detector."""

    scheduler: "Scheduler"
    source: str
    cancelled: threading.Event
    max_batch: int
    streams: int
    turn: int = 0

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        futures = self.scheduler._submit(self, frames)
        try:
            return [future.result() for future in futures]
        finally:  # After a failure or Ctrl-C, the other frames are of no use.
            for future in futures:
                future.cancel()


@dataclass(frozen=True, eq=False)
class _Task:
    caller: _Caller
    frame: Frame
    future: Future[Prediction] = field(default_factory=Future)


class Scheduler:
    """Runs a backend in `backend.streams` threads.

    Sources take turns, and so do the callers of one source, so a picture waits for one tile of
    another and not for all of them. Frames of one shape that wait together become a batch of at
    most `max_batch`, by default the backend's own. A lone frame waits for nobody.
    """

    def __init__(self, backend: Backend, max_batch: int = 0) -> None:
        self._backend = backend
        self.max_batch = max_batch or backend.max_batch
        self.streams = backend.streams
        self.alive = True
        self._waiting: list[_Task] = []
        # Whoever holds the lowest turn is served next, and then draws a new one.
        self._turns = itertools.count(1)
        self._source_turns = defaultdict[str, int](int)
        self._changed = threading.Condition()
        self._threads = [
            threading.Thread(target=self._serve, name="inference", daemon=True)
            for _ in range(self.streams)
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        for thread in self._threads:
            thread.join()

    def attach(
        self, detector: Detector, cancelled: threading.Event | None = None, *, source: str = ""
    ) -> Detector:
        """Return a copy of `detector` that is one caller of this scheduler. Threads may share it.

        Args:
            cancelled: once it is set, no more of this caller's frames run, and its searches raise
                `concurrent.futures.CancelledError`.
            source: callers that name one source, such as all HTTP requests, share its turn.
        """
        event = cancelled or threading.Event()
        return replace(detector, backend=_Caller(self, source, event, self.max_batch, self.streams))

    def _submit(self, caller: _Caller, frames: Sequence[Frame]) -> list[Future[Prediction]]:
        if caller.cancelled.is_set():
            raise CancelledError
        tasks = [_Task(caller, frame) for frame in frames]
        with self._changed:
            if not self.alive:
                raise SchedulerStoppedError
            caller.turn = caller.turn or next(self._turns)
            self._waiting += tasks
            self._changed.notify(len(tasks))
        return [task.future for task in tasks]

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self.alive)
                if not self.alive:
                    return
                batch = self._next_batch()
            if batch:
                self._run(batch)
            del batch  # An idle thread keeps no picture.

    def _next_batch(self) -> list[_Task]:
        batch: list[_Task] = []
        candidates = self._waiting
        while candidates and len(batch) < self.max_batch:
            task = min(candidates, key=self._place_in_line)
            self._waiting.remove(task)
            if task.caller.cancelled.is_set():
                task.future.cancel()
            if task.future.set_running_or_notify_cancel():
                batch.append(task)
                task.caller.turn = self._source_turns[task.caller.source] = next(self._turns)
                shape = task.frame.pixels.shape
                candidates = [each for each in self._waiting if each.frame.pixels.shape == shape]
            elif batch:
                candidates.remove(task)
        return batch

    def _place_in_line(self, task: _Task) -> tuple[int, int]:
        return self._source_turns[task.caller.source], task.caller.turn

    def _run(self, batch: list[_Task]) -> None:
        try:
            done = list(zip(batch, self._backend([task.frame for task in batch]), strict=True))
        except Exception as error:
            if len(batch) > 1:  # One bad frame must not fail the others.
                for task in batch:
                    self._run([task])
            elif self._model_works():
                batch[0].future.set_exception(error)
            else:
                self._stop()
                batch[0].future.set_exception(SchedulerStoppedError(f"The model failed: {error}"))
        else:
            for task, prediction in done:
                task.future.set_result(prediction)

    def _model_works(self) -> bool:
        try:
            self._backend([BLANK])
        except Exception:
            log.exception("The model fails even on a blank frame.")
            return False
        return True

    def _stop(self) -> None:
        with self._changed:
            self.alive = False
            stranded, self._waiting = self._waiting, []
            self._changed.notify_all()
        for task in stranded:
            if task.future.set_running_or_notify_cancel():
                task.future.set_exception(SchedulerStoppedError())
