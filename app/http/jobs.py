"""The bounded queue between the event loop and the threads that decode, detect and draw."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from app.http.errors import unavailable

T = TypeVar("T")


class JobQueue:
    """Admits only so many jobs, and gives one up at its deadline or when its client has gone."""

    def __init__(self, limit: int, timeout: float) -> None:
        self._limit, self._timeout = limit, timeout
        self.depth = 0

    async def run(self, request: Request, start: Callable[[threading.Event], Awaitable[T]]) -> T:
        """Await `start`, which gets an event that is set once nobody waits for its result."""
        if self.depth >= self._limit:
            raise unavailable(f"The queue of {self._limit} requests is full; try again shortly.")
        self.depth += 1
        abandoned = threading.Event()
        job = asyncio.ensure_future(start(abandoned))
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


class Lane:
    """Threads, and the decoded pixels that they may hold together. First come, first served.

    Work waits in the event loop, where it holds no thread and is forgotten when it is cancelled.
    """

    def __init__(self, name: str, threads: int, pixels: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._threads, self._pixels = threads, pixels
        self._first_in_line, self._freed = asyncio.Lock(), asyncio.Event()

    async def run(self, work: Callable[[], T], pixels: int = 0) -> T:
        async with self._first_in_line:
            while not self._threads or self._pixels < pixels:
                self._freed.clear()
                await self._freed.wait()
            self._threads -= 1
            self._pixels -= pixels
        loop, running = asyncio.get_running_loop(), self._executor.submit(work)
        running.add_done_callback(lambda _: loop.call_soon_threadsafe(self._free, pixels))
        return await asyncio.wrap_future(running)

    def close(self) -> None:
        self._executor.shutdown()

    def _free(self, pixels: int) -> None:
        self._threads += 1
        self._pixels += pixels
        self._freed.set()
