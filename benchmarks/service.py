"""`python -m benchmarks.service`: whole requests to a real server on loopback. Needs Linux."""

import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection

from benchmarks import peers
from benchmarks.measure import (
    CPU,
    describe_machine,
    print_table,
    race,
    resident_megabytes,
    sample_jpeg,
    timed,
)
from models.checkpoint import PRESETS

CLIENTS, FLOOD = (1, 4, 16), 128
SECONDS = 3
WARM_UP_REQUESTS, REQUESTS = 300, 3000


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
                    server.call("/readyz")
                    break
                time.sleep(0.05)
            yield server
        finally:
            process.kill()


def latency(server: Server, model: str) -> None:
    jpeg, large_jpeg = sample_jpeg(640, 480), sample_jpeg(4000, 3000)
    peer = peers.FASTER_RCNN[model]
    contenders: dict[str, Callable[[], object]] = {
        f"{model}, the whole request": lambda: server.detect(jpeg),
        f"{model}, 12 megapixels": lambda: server.detect(large_jpeg),
        f"{peer}, untrained, forward only": peers.faster_rcnn(peer),
        "the same, held to 100 proposals": peers.faster_rcnn(peer, 100),
    }
    timings = race(contenders, CPU)
    ours = next(iter(timings.values())).median
    print_table(["", "ms", "ratio"], [(k, t, f"{t.median / ours:.1f}") for k, t in timings.items()])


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


def slowest_health_check(server: Server) -> float:
    jpeg = sample_jpeg(640, 480)
    with ThreadPoolExecutor(FLOOD) as executor:
        for _ in range(FLOOD):
            executor.submit(server.call, "/detect", jpeg)
        return max(timed(lambda: server.call("/healthz"), SECONDS).milliseconds)


def memory(server: Server) -> Iterator[float]:
    """Yield the resident megabytes after warm-up, and after many requests of mixed sizes."""
    rng = random.Random(0)
    jpegs = [sample_jpeg(rng.randint(100, 2000), rng.randint(100, 2000)) for _ in range(100)]
    with ThreadPoolExecutor(4) as executor:
        for count in (WARM_UP_REQUESTS, REQUESTS):
            list(executor.map(server.detect, rng.choices(jpegs, k=count)))
            yield resident_megabytes(server.pid)


def operation(server: Server) -> Iterator[tuple[str, str]]:
    crop = sample_jpeg(320, 320)
    frigate = timed(lambda: server.detect(crop, "/v1/vision/detection"), SECONDS)
    yield "320×320 on the DeepStack route, 95th percentile", f"{frigate.percentile(95):.0f} ms"
    yield f"slowest /healthz beside {FLOOD} clients", f"{slowest_health_check(server):.0f} ms"
    warm, after = memory(server)
    yield f"resident after {WARM_UP_REQUESTS} requests of mixed sizes", f"{warm:.0f} MB"
    yield f"after {REQUESTS} more", f"{after:.0f} MB ({after / warm - 1:+.1%})"
    yield "peak", f"{resident_megabytes(server.pid, peak=True):.0f} MB"


def main() -> None:
    print(describe_machine(CPU, ["torch", "torchvision", "openvino"]), end="\n\n")
    for model in PRESETS:
        with serving(model):  # The first start fills the caches.
            pass
        began = time.perf_counter()
        with serving(model) as server:
            rows = [("ready on a second start", f"{time.perf_counter() - began:.1f} s")]
            latency(server, model)
            rows += [(f"{n} at once", f"{throughput(server, n):.1f} requests/s") for n in CLIENTS]
            rows += [("resident", f"{resident_megabytes(server.pid):.0f} MB")]
            rows += operation(server) if model == "small" else []
            print_table([model, ""], rows)


if __name__ == "__main__":
    main()
