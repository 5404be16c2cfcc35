"""`python -m benchmarks.soak [MINUTES]`: does a service with cameras grow through outages?

Needs Linux, mediamtx and mosquitto. Frames are small and few, so it can run beside other work.
"""

import itertools
import json
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measure import print_table, resident_megabytes
from tests.app.cameras.programs import Broker, MediaServer, mjpeg_camera
from tests.app.cameras.scenes import BAY, GATE, panning, save
from tests.app.servers import STREETPOOL, in_process, metric, wait_until
from tests.pictures import saved

MINUTES, RATE = 35, 5
# An outage lasts longer than a camera's timeout, and one begins in every round.
TIMEOUT, OUTAGE, ROUND = 4, 8, 45
WORKING = ("rtsp", "hls", "mjpeg")


@contextmanager
def unreliable_cameras(folder: Path) -> Iterator[tuple[Path, list[Callable[[], None]]]]:
    """Yield a configuration, and the outages that can befall it."""
    sizes = (320, 240), (480, 360)
    clips = itertools.cycle([save(folder / f"{s[0]}.mp4", panning(s), RATE) for s in sizes])

    def change_size() -> None:
        showing.close()
        showing.enter_context(media.showing("a", next(clips)))

    def stall(program: Any) -> None:
        with program.frozen():
            time.sleep(OUTAGE)

    def restart(program: Any) -> None:
        program.kill()
        time.sleep(OUTAGE)
        program.start()

    with (
        MediaServer(folder) as media,
        Broker(folder) as broker,
        mjpeg_camera([saved(each, "JPEG") for each in panning()], RATE) as mjpeg,
        ExitStack() as showing,
    ):
        change_size()
        urls = media.url("a"), media.hls_url("a"), mjpeg, media.url("a", "wrong")
        common = {"fps": 2, "size": 192, "timeout": TIMEOUT}
        places = {"lines": {"gate": GATE}, "zones": {"bay": BAY}, "max_stay": {"bay": 1}}
        named = zip((*WORKING, "refused"), urls, strict=True)
        cameras = {name: {"url": url, **common, **places} for name, url in named}
        config = folder / "cameras.yaml"
        config.write_text(json.dumps({"mqtt": broker.settings, "cameras": cameras}))
        outages = [
            lambda: stall(media),
            lambda: restart(broker),
            lambda: restart(media),
            lambda: stall(broker),
            change_size,
        ]
        yield config, outages


def use(client: Any) -> None:
    """Wait for the cameras to come back, and ask what a dashboard would."""

    def are_back() -> bool:
        time.sleep(1)
        return len(WORKING) == sum(each["online"] for each in client.get("/cameras").json())

    wait_until(are_back)
    for name, route in itertools.product(WORKING, ("picture?style=tracks", "counts")):
        client.get(f"/cameras/{name}/{route}").raise_for_status()
    with client.stream("GET", "/events?recent=5") as events:
        next(events.iter_lines())


def held(pid: int) -> tuple[float, int, int]:
    threads, files = (len(list(Path(f"/proc/{pid}/{each}").iterdir())) for each in ("task", "fd"))
    return resident_megabytes(pid), threads, files


def soak(folder: Path, minutes: float) -> Iterator[tuple[object, ...]]:
    """Yield a row after every turn through the outages."""
    with (
        unreliable_cameras(folder) as (config, outages),
        in_process(STREETPOOL, "serve", "--cameras", config) as client,
        closing(sqlite3.connect(folder / "counts.db")) as db,
    ):
        began, count = time.monotonic(), 0
        while time.monotonic() < began + 60 * minutes:
            for outage in outages:
                outage()
                count += 1
                time.sleep(max(began + count * ROUND - time.monotonic(), TIMEOUT))
                use(client)
            megabytes, threads, files = held(client.process.pid)
            events, lost = db.execute("SELECT count(*), sum(kind = 'lost') FROM events").fetchone()
            busy = metric(client, "process_cpu_seconds_total")
            age = f"{(time.monotonic() - began) / 60:.0f}"
            yield age, count, lost, events, f"{busy:.0f}", f"{megabytes:.1f}", threads, files


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = list(soak(Path(folder), float(sys.argv[1]) if sys.argv[1:] else MINUTES))
    header = "minute", "outages", "cameras lost", "events", "CPU s", "MB", "threads", "files"
    print_table(header, rows)


if __name__ == "__main__":
    main()
