"""The bounded queue between the event loop and the threads that decode, detect and draw."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.http.errors import unavailable

T = TypeVar("T")


class JobQueue:
    def __init__(self, threads: int, limit: int, timeout: float) -> None:
        self._executor = ThreadPoolExecutor(threads, "job")
        # Jobs wait here and not in the executor, which would hold on to abandoned uploads.
        self._free_threads = asyncio.Semaphore(threads)
        self._limit, self._timeout = limit, timeout
        self.depth = 0

    async def run(self, request: Request, work: Callable[[threading.Event], T]) -> T:
        """Run `work` in a thread, with an event that is set once nobody waits for its result."""
        if self.depth >= self._limit:
            raise unavailable(f"The queue of {self._limit} requests is full; try again shortly.")
        self.depth += 1
        abandoned = threading.Event()
        job = asyncio.ensure_future(self._start(lambda: work(abandoned)))
        # The body has been read, so the only message still to come is a disconnection.
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([job, gone], timeout=self._timeout, return_when="FIRST_COMPLETED")
            if job.done():
                return job.result()
            if gone.done():
                raise ClientDisconnect
            raise unavailable(f"No answer within the deadline of {self._timeout:g} s; try again.")
        finally:
            self.depth -= 1
            abandoned.set()
            job.cancel()
            gone.cancel()

    def close(self) -> None:
        self._executor.shutdown()

    async def _start(self, work: Callable[[], T]) -> T:
        await self._free_threads.acquire()
        loop, running = asyncio.get_running_loop(), self._executor.submit(work)
        running.add_done_callback(lambda _: loop.call_soon_threadsafe(self._free_threads.release))
        return await asyncio.wrap_future(running)


class PixelBudget:
    """Lets threads hold only so many decoded pixels between them."""

    def __init__(self, pixels: int) -> None:
        self._free = pixels
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._changed:
                self._free += pixels
                self._changed.notify_all()
