"""Taking a request's body off the socket, within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.http.errors import unavailable
from app.settings import Settings
from models.errors import LimitError

# All bodies in memory together may be this many times the largest allowed.
BODIES_HELD = 8
# How long a refused upload that is too large, or has stalled, is still listened to.
LINGER_SECONDS = 0.5


class Intake:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room = BODIES_HELD * settings.max_body

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the whole body, which counts against the memory budget until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, held, stream = [], 0, request.stream()
        try:
            try:
                async with asyncio.timeout(self._settings.request_timeout):
                    while chunk := await self._next(stream):
                        chunks.append(chunk)
                        held += len(chunk)
                        self._room -= len(chunk)
                        self._check_size(held)
                        if self._room < 0:
                            raise unavailable("Too many large uploads at once; try again shortly.")
            except TimeoutError:
                raise HTTPException(
                    408, "The upload stalled or was too slow; send it again."
                ) from None
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            self._room += held

    async def _next(self, stream: AsyncIterator[bytes]) -> bytes:
        async with asyncio.timeout(self._settings.upload_timeout):
            return await anext(stream)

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

        async def listen() -> Message:
            nonlocal sending, finished
            sending = True
            message = await receive()
            finished = not message.get("more_body", False)
            return message

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start" and not finished:
                hopeless = message["status"] in (408, 413)
                patience = LINGER_SECONDS if hopeless else self.settings.request_timeout
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        while sending and not finished:
                            await asyncio.wait_for(listen(), self.settings.upload_timeout)
                if not finished:
                    MutableHeaders(scope=message)["connection"] = "close"
            await send(message)

        await self.app(scope, listen, reply)
