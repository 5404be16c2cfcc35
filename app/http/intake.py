"""Taking a request's body off the socket, within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.errors import unavailable
from app.http.keys import FORM_EDGE, accepts, key_in_form, unauthorised
from app.settings import Settings
from models.errors import LimitError

# All bodies in memory together may be this many times the largest allowed.
BODIES_HELD = 8
# How long a refused upload that is too large, or has stalled, is still listened to.
LINGER_SECONDS = 0.5


@dataclass(eq=False)
class _Arrival:
    """A body on its way in. It has a deadline until it is whole."""

    room: "_Room"
    deadline: asyncio.Timeout | None = None
    displaced: bool = False


class _Room:
    """Memory for bodies. When it runs out, the largest that is still arriving gives way."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._held: dict[_Arrival, int] = {}

    def hold(self, arrival: _Arrival, size: int) -> None:
        self.release(arrival)
        self._held[arrival] = size
        self._free -= size
        if self._free < 0:
            largest = max(
                (each for each in self._held if each.deadline), key=self._held.__getitem__
            )
            self.release(largest)
            largest.displaced = True
            if largest.deadline and not largest.deadline.expired():
                largest.deadline.reschedule(0)

    def release(self, arrival: _Arrival) -> None:
        self._free += self._held.pop(arrival, 0)


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room = _Room(BODIES_HELD * settings.max_body)
        # Forms that have yet to show the key wait apart, where they can crowd out only each other.
        self._porch = _Room(settings.max_body)

    @asynccontextmanager
    async def body(self, request: Request, needs_key: bool = False) -> AsyncIterator[bytearray]:
        """Yield the whole body, which counts against the memory budget until the block ends.

        With `needs_key`, it must be a form with the API key among its fields.
        """
        if needs_key and "boundary" not in request.headers.get("content-type", "").lower():
            raise unauthorised()
        self._check_size(int(request.headers.get("content-length", 0)))
        arrival, body = _Arrival(self._porch if needs_key else self._room), bytearray()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.request_timeout) as arrival.deadline:
                    await self._receive(request.stream(), arrival, body)
                    arrival.deadline = None
            if arrival.displaced:
                raise unavailable("Too many large uploads at once; try again shortly.")
            if arrival.deadline:
                raise HTTPException(408, "The upload stalled or was too slow; send it again.")
            yield body
        finally:
            body.clear()  # A refusal's traceback holds it while the rest is being discarded.
            arrival.room.release(arrival)

    async def _receive(
        self, stream: AsyncIterator[bytes], arrival: _Arrival, body: bytearray
    ) -> None:
        while not arrival.displaced:
            async with asyncio.timeout(self._settings.upload_timeout):
                chunk = await anext(stream)
            if arrival.displaced:
                return
            body += chunk
            self._check_size(len(body))
            if arrival.room is self._porch:
                self._look_for_key(arrival, body[:FORM_EDGE] if chunk else body[-FORM_EDGE:])
            arrival.room.hold(arrival, len(body))
            if not chunk:
                if arrival.room is self._porch:
                    raise unauthorised()
                return

    def _look_for_key(self, arrival: _Arrival, edge: bytearray) -> None:
        if (key := key_in_form(bytes(edge))) is None:
            return
        if not accepts(self._settings, key):
            raise unauthorised()
        self._porch.release(arrival)
        arrival.room = self._room

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body:
            limit = self._settings.max_body_mb
            raise LimitError(f"The request is over the limit of {limit:g} MB; send a smaller file.")


class FinishUploads:
    """Discards the rest of an upload before any reply, or its client would see only a reset."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # A client that waits for "100 Continue" sends nothing until something is read.
        sending, finished = "expect" not in Headers(scope=scope), False
        received, limit = 0, self.settings.max_body

        async def listen() -> Message:
            nonlocal sending, finished, received
            sending = True
            message = await receive()
            received += len(message.get("body", b""))
            finished = not message.get("more_body", False)
            return message

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start" and not finished:
                hopeless = message["status"] in (408, 413)
                patience = LINGER_SECONDS if hopeless else self.settings.request_timeout
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        while sending and not finished and (hopeless or received <= limit):
                            await asyncio.wait_for(listen(), self.settings.upload_timeout)
                if not finished:
                    MutableHeaders(scope=message)["connection"] = "close"
            await send(message)

        await self.app(scope, listen, reply)
