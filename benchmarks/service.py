"""`python -m benchmarks.service`: whole requests to a real server on loopback. Needs Linux."""

import argparse
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

from benchmarks.measure import (
    CPU,
    describe_machine,
    print_table,
    race,
    resident_megabytes,
    sample_jpeg,
    timed,
)

CLIENTS, FLOOD = 4, 128
ROUNDS, SECONDS = 10, 2

Rows = Iterator[tuple[str, object]]


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def call(self, path: str, body: bytes | None = None) -> int:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request("POST" if body else "GET", path, body)
            reply = connection.getresponse()
            reply.read()
            return reply.status

    def detect(self, jpeg: bytes, path: str = "/detect") -> None:
        if (status := self.call(path, jpeg)) != 200:
            raise RuntimeError(f"{path} answered {status}")

    def resident(self, peak: bool = False) -> str:
        return f"{resident_megabytes(self.pid, peak):.0f} MB"


@contextmanager
def serving(model: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-c", "from app.cli import main; main()", "serve", "--model", model]
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(port, process.pid)
            while process.poll() is None:
                with suppress(ConnectionError):
                    if server.call("/readyz") == 200:
                        break
                time.sleep(0.02)
            yield server
        finally:
            process.kill()


def start(model: str) -> Rows:
    """Each contender runs once untimed, which fills the caches."""

    def become_ready() -> None:
        with serving(model):
            pass

    importing = [sys.executable, "-c", "import os, torch, torchvision; os._exit(0)"]
    ours, theirs = timed(become_ready), timed(lambda: subprocess.run(importing, check=True))
    yield "start until ready", f"{ours.median / 1000:.1f} s"
    yield "`import torch, torchvision`", f"{theirs.median / 1000:.1f} s"


def throughput(server: Server, clients: int) -> float:
    def ask(_: int) -> int:
        count = 0
        while time.perf_counter() < began + SECONDS:
            server.detect(jpeg)
            count += 1
        return count

    jpeg, began = sample_jpeg(640, 480), time.perf_counter()
    with ThreadPoolExecutor(clients) as executor:
        return sum(executor.map(ask, range(clients))) / (time.perf_counter() - began)


def speed(server: Server) -> Rows:
    yield "resident when ready", server.resident()
    throughput(server, CLIENTS)
    rounds = [(throughput(server, 1), throughput(server, CLIENTS)) for _ in range(ROUNDS)]
    one, many = map(statistics.median, zip(*rounds, strict=True))
    yield "requests a second, one client", f"{one:.1f}"
    yield f"{CLIENTS} clients", f"{many:.1f} ({many / one:.2f} times)"
    yield "resident then", server.resident()

    usual, large, crop = (sample_jpeg(*size) for size in ((640, 480), (4000, 3000), (320, 320)))
    requests = {
        "a request, ms": lambda: server.detect(usual),
        "with 12 megapixels": lambda: server.detect(large),
        "320×320 on the DeepStack route": lambda: server.detect(crop, "/v1/vision/detection"),
    }
    yield from race(requests, CPU).items()


def endurance(server: Server, requests: int) -> Rows:
    rng = random.Random(0)
    jpegs = [sample_jpeg(rng.randint(100, 2000), rng.randint(100, 2000)) for _ in range(100)]
    with ThreadPoolExecutor(CLIENTS) as executor:
        for name in (f"resident after {requests} requests of mixed sizes", "after as many more"):
            list(executor.map(server.detect, rng.choices(jpegs, k=requests)))
            yield name, server.resident()
    with ThreadPoolExecutor(FLOOD) as executor:
        for jpeg in rng.choices(jpegs, k=FLOOD):
            executor.submit(server.call, "/detect", jpeg)
        slowest = max(timed(lambda: server.call("/healthz"), SECONDS).milliseconds)
    yield f"slowest /healthz beside {FLOOD} clients", f"{slowest:.0f} ms"


def main(model: str, requests: int) -> None:
    print(describe_machine(CPU, ["openvino"]), end="\n\n")
    rows = list(start(model))
    with serving(model) as server:
        rows += [*speed(server), *endurance(server, requests)]
    print_table([model, ""], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="small")
    parser.add_argument("--requests", type=int, default=400)
    main(**vars(parser.parse_args()))
