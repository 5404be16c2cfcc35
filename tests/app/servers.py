"""The service on loopback: as a real process, or in a thread around a given detector."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import httpx

from app.http.server import Server
from app.settings import Settings

STREETPOOL = str(Path(sys.executable).with_name("streetpool"))


def with_backend(detector, function):
    """Return a detector that runs `function` on one frame at a time."""
    function.max_batch = function.streams = 1
    return replace(detector, backend=function)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def client_for(port):
    limits = httpx.Limits(max_connections=None)
    address = f"http://127.0.0.1:{port}"
    return httpx.Client(base_url=address, timeout=120, limits=limits, trust_env=False)


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/readyz").is_success


def metric(client, name):
    lines = client.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))


@contextmanager
def in_thread(detector, **settings):
    port = free_port()
    server = Server(Settings(port=port, **settings), detector)
    thread = threading.Thread(target=server.run, daemon=True)
    with patch("PIL.Image.MAX_IMAGE_PIXELS"), client_for(port) as client:
        thread.start()
        try:
            wait_until(lambda: server.started)
            client.server, client.thread = server, thread
            yield client
        finally:
            server.should_exit = True
            thread.join(60)


@contextmanager
def in_process(*command, env=None, **options):
    """Run a command that takes `--port`. The client that this yields carries its `process`."""
    port = free_port()
    command = [*(command or [STREETPOOL, "serve"]), "--port", str(port)]
    with (
        subprocess.Popen(command, env=os.environ | (env or {}), **options) as process,
        client_for(port) as client,
    ):
        try:
            wait_until(lambda: process.poll() is not None or is_ready(client))
            assert process.poll() is None, "the service did not start"
            client.process = process
            yield client
        finally:
            process.kill()


@contextmanager
def raw_post(client, headers, body=b"", path="/detect"):
    """Yield a socket that has sent these headers and this much of a body."""
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n"
        connection.sendall(head.encode() + body)
        yield connection


def status_of(connection):
    return int(connection.recv(4096).split()[1])
