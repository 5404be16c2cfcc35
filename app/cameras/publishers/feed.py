"""Server-sent events. Each listener reads the store at its own pace, so none is kept a queue."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from app.cameras.store import Store

KEEP_ALIVE = 15


class Feed:
    def __init__(self, store: Store) -> None:
        self._store, self._closed = store, False
        self._wakers: set[Callable[[], object]] = set()

    def announce(self, *_: object) -> None:
        """Say, from any thread, that the store has new events."""
        for wake in self._wakers.copy():
            wake()

    def close(self) -> None:
        """End every stream, or a server that is shutting down would wait for them."""
        self._closed = True
        self.announce()

    async def stream(
        self, camera: str | None, after: int | None, recent: int
    ) -> AsyncIterator[str]:
        """Return the events after an id, or else the `recent` ones, and then all that come."""
        if after is None or after > await asyncio.to_thread(self._store.id_before):
            after = await asyncio.to_thread(self._store.id_before, recent, camera)
        return self._follow(camera, after)

    async def _follow(self, camera: str | None, after: int) -> AsyncIterator[str]:
        news = asyncio.Event()
        self._wakers.add(wake := partial(asyncio.get_running_loop().call_soon_threadsafe, news.set))
        try:
            while not self._closed:
                news.clear()
                if events := await asyncio.to_thread(self._store.events, after, camera):
                    after = events[-1].id
                    yield "".join(f"id: {each.id}\ndata: {each.as_json()}\n\n" for each in events)
                    continue
                yield ":\n\n"
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), KEEP_ALIVE)
        finally:
            self._wakers.discard(wake)
