import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from app.scheduler import BLANK, Scheduler, SchedulerStoppedError
from tests.app.servers import wait_until


class Backend:
    """Waits to be opened, and answers each frame with its name."""

    def __init__(self, max_batch=1, streams=1, broken=False):
        self.max_batch, self.streams, self.broken = max_batch, streams, broken
        self.batches, self.opened = [], threading.Event()

    def __call__(self, frames):
        names = ["blank" if frame is BLANK else frame.name for frame in frames]
        self.batches.append(" ".join(names))
        assert self.opened.wait(60)
        if self.broken or "bad" in names:
            raise ZeroDivisionError
        return names


@dataclass
class Detector:
    backend: Backend


@contextmanager
def scheduling(backend, **options):
    """Yield a function that queues named frames as a new caller. Capitals have their own shape."""

    def ask(names, cancelled=None, source=""):
        frames = [
            SimpleNamespace(name=name, pixels=np.empty(1 + name.isupper()))
            for name in names.split()
        ]
        attached = scheduler.attach(Detector(backend), cancelled, source=source)
        future = executor.submit(attached.backend, frames)
        wait_until(lambda: future.done() or has_arrived(frames[-1]))
        return future

    def has_arrived(frame):
        waits = any(task.frame is frame for task in scheduler._waiting)
        return waits or frame.name in " ".join(backend.batches).split()

    with ThreadPoolExecutor(8) as executor, Scheduler(backend, **options) as scheduler:
        try:
            for i in range(backend.streams):
                ask(f"busy{i}")
                wait_until(lambda i=i: len(backend.batches) == i + 1)
            yield ask
        finally:
            backend.opened.set()


def served(backend, *futures):
    backend.opened.set()
    for future in futures:
        future.exception(60)
    return backend.batches[backend.streams :]


def test_light_caller_passes_a_heavy_one():
    with scheduling(backend := Backend()) as ask:
        heavy, light = ask("a1 a2 a3"), ask("b")
        assert served(backend, heavy, light) == ["a1", "b", "a2", "a3"]
    assert (heavy.result(), light.result()) == (["a1", "a2", "a3"], ["b"])


def test_sources_take_turns_however_many_callers_each_has():
    with scheduling(backend := Backend()) as ask:
        futures = [*(ask(name, source="http") for name in "abc"), ask("x y z", source="camera")]
        assert served(backend, *futures) == list("axbycz")


@pytest.mark.parametrize(
    ("max_batch", "batches"), [(0, ["a1 c a2", "B1 B2", "a3"]), (2, ["a1 c", "B1 B2", "a2 a3"])]
)
def test_frames_of_one_shape_are_a_batch(max_batch, batches):
    with scheduling(backend := Backend(max_batch=3), max_batch=max_batch) as ask:
        futures = ask("a1 a2 a3"), ask("B1 B2"), ask("c")
        assert served(backend, *futures) == batches
    assert [each.result() for each in futures] == [["a1", "a2", "a3"], ["B1", "B2"], ["c"]]


def test_as_many_calls_run_at_once_as_the_backend_has_streams():
    with scheduling(backend := Backend(streams=3)) as ask:
        fourth = ask("a")
        assert backend.batches == ["busy0", "busy1", "busy2"]
        assert served(backend, fourth) == ["a"]


def test_abandoned_frames_never_run():
    gone = threading.Event()
    with scheduling(backend := Backend(max_batch=4)) as ask:
        first, abandoned, last = ask("a"), ask("b1 b2", gone), ask("c")
        gone.set()
        assert served(backend, first, abandoned, last, ask("d", gone)) == ["a c"]
    assert isinstance(abandoned.exception(), CancelledError)


def test_bad_frame_fails_alone():
    with scheduling(backend := Backend(max_batch=2)) as ask:
        bad, good = ask("bad"), ask("a")
        assert served(backend, bad, good) == ["bad a", "bad", "blank", "a"]
    assert isinstance(bad.exception(), ZeroDivisionError)
    assert good.result() == ["a"]


def test_broken_model_stops_the_scheduler_and_strands_nobody():
    with scheduling(backend := Backend(broken=True)) as ask:
        waiting = ask("a")
        assert served(backend, waiting) == ["blank"]
        assert isinstance(waiting.exception(), SchedulerStoppedError)
        assert isinstance(ask("b").exception(), SchedulerStoppedError)
