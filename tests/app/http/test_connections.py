"""Clients that never finish their headers, or never read their reply."""

import socket
from contextlib import contextmanager, suppress

import pytest
from fastapi import Response

from tests.app.servers import in_thread, raw_post, status_of, wait_until

START = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
LARGE = 2**24


def connect(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)


def connections(client):
    return len(client.server.server_state.connections)


@contextmanager
def unread_reply(client):
    client.server.config.app.add_api_route("/large", lambda: Response(bytes(LARGE)))
    with connect(client) as connection:
        connection.sendall(START.replace(b"healthz", b"large") + b"\r\n")
        assert status_of(connection) == 200
        yield connection


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (b"a: " + b"b" * 16_000 + b"\r\n\r\n", 200),
        (b"a: " + b"b" * 17_000 + b"\r\n\r\n", 431),
        (b"a: b\r\n" * 3000, 431),
    ],
    ids=["within", "one long", "many"],
)
def test_headers_have_a_limit(client, headers, status):
    with connect(client) as connection:
        connection.sendall(START + headers)
        assert status_of(connection) == status


def test_trailers_have_a_limit(client):
    with raw_post(
        client, "Transfer-Encoding: chunked", b"0\r\n" + b"a: b\r\n" * 3000
    ) as connection:
        assert status_of(connection) == 400


@pytest.mark.parametrize("earlier", [0, 1], ids=["first request", "second request"])
def test_headers_that_trickle_meet_a_deadline(detector, earlier):
    with in_thread(detector, upload_timeout=0.5) as client, connect(client) as connection:
        connection.sendall((START + b"\r\n") * earlier + START)
        connection.settimeout(0.05)
        received = bytearray()

        def refused():
            with suppress(TimeoutError):
                received.extend(connection.recv(4096))
            with suppress(ConnectionError):
                connection.sendall(b"a")
            return b"408" in received

        wait_until(refused, 30)
        assert b"headers took more than 0.5 s" in received


def test_silent_connection_is_closed(detector):
    with in_thread(detector, upload_timeout=0.2) as client, connect(client) as connection:
        assert connection.recv(1) == b""


@pytest.mark.parametrize("timeout", ["upload_timeout", "request_timeout"])
def test_reply_that_nobody_reads_is_dropped(detector, timeout):
    with in_thread(detector, **{timeout: 0.5}) as client, unread_reply(client):
        wait_until(lambda: not connections(client), 8)


def test_shutdown_has_a_deadline(detector):
    with in_thread(detector, shutdown_timeout=1, upload_timeout=99) as client, unread_reply(client):
        client.server.should_exit = True
        client.thread.join(30)
        assert not client.thread.is_alive()
