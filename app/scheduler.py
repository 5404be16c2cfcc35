"""The thread that runs the model. Frames that wait while it is busy become one batch."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import torch

from models.engine import Found, Frame

Waiting = tuple[Frame, Future[Found]]

BLANK = Frame(torch.zeros(192, 192, 3, dtype=torch.uint8), (192, 192))


class WorkerStoppedError(RuntimeError):
    pass


class Worker:
    def __init__(self, engine: Callable[[Sequence[Frame]], list[Found]], max_batch: int) -> None:
        self._engine, self._max_batch = engine, max_batch
        self._waiting: list[Waiting] = []
        self._changed = threading.Condition()
        self.alive = True
        self._thread = threading.Thread(target=self._serve, name="inference", daemon=True)
        self._thread.start()

    def submit(self, frame: Frame) -> Future[Found]:
        future: Future[Found] = Future()
        with self._changed:
            if not self.alive:
                raise WorkerStoppedError
            self._waiting.append((frame, future))
            self._changed.notify()
        return future

    def stop(self) -> None:
        with self._changed:
            self.alive = False
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        batch: list[Waiting] = []
        try:
            while batch := self._take():
                self._run(batch)
        finally:
            with self._changed:
                self.alive = False
            for _, future in batch + self._waiting:
                if not future.done():
                    future.set_exception(WorkerStoppedError())

    def _take(self) -> list[Waiting]:
        """Return the oldest frame and others of its shape. A lone frame waits for nobody."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self.alive)
            if not self.alive:
                return []
            shapes = [frame.pixels.shape for frame, _ in self._waiting]
            alike = [i for i, shape in enumerate(shapes) if shape == shapes[0]][: self._max_batch]
            return [self._waiting.pop(i) for i in reversed(alike)][::-1]

    def _run(self, batch: list[Waiting]) -> None:
        try:
            results = self._engine([frame for frame, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                # If even a blank frame fails, the model is broken, and that ends this thread.
                self._engine([BLANK])
                batch[0][1].set_exception(error)
            else:  # One bad frame must not fail the others.
                for each in batch:
                    self._run([each])
        else:
            for (_, future), found in zip(batch, results, strict=True):
                future.set_result(found)
