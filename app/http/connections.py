"""Limits on a connection that no ASGI application can set: on its headers, and on its replies."""

import asyncio
import json
import re
from http import HTTPStatus

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from app.settings import Settings

MAX_HEAD = 16 * 1024
_END_OF_HEAD = re.compile(rb"\n\r?\n")


class Connection(H11Protocol):
    """Over h11, which bounds chunk sizes and trailers. httptools would buffer them without end."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._settings: Settings = self.app_state["service"].settings
        self._idle_since = self._drained_at = self._moved_at = self.loop.time()
        self._unsent = 0
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self.conn.their_state is h11.IDLE:
            head = self.conn.trailing_data[0] + data[:MAX_HEAD]
            if len(head) >= MAX_HEAD and not _END_OF_HEAD.search(head, 0, MAX_HEAD):
                return self._refuse(431, f"The headers are over the limit of {MAX_HEAD} bytes.")
        super().data_received(data)

    def shutdown(self) -> None:
        if station := self.app_state["service"].station:
            station.feed.close()
        super().shutdown()

    def on_response_complete(self) -> None:
        self._idle_since = self.loop.time()
        super().on_response_complete()

    def _check_later(self) -> None:
        pause = min(1, self._settings.upload_timeout / 4)
        self._next_check = self.loop.call_later(pause, self._check_deadlines)

    def _check_deadlines(self) -> None:
        self._check_later()
        now, stall = self.loop.time(), self._settings.upload_timeout
        unsent = self.transport.get_write_buffer_size()
        if not unsent:
            self._drained_at = now
        if not unsent or unsent != self._unsent:
            self._unsent, self._moved_at = unsent, now
        if now - self._moved_at > stall or now - self._drained_at > self._settings.request_timeout:
            self.transport.abort()  # Closing would wait for the client to read.
        elif self.conn.their_state is h11.IDLE and now - self._idle_since > stall:
            if self.conn.trailing_data[0]:
                self._refuse(408, f"The headers took more than {stall:g} s.")
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        if self.transport.is_closing():
            return
        body = json.dumps({"detail": detail})
        self.transport.write(
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
        )
        self.transport.close()
