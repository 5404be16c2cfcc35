"""`python -m benchmarks.cameras`: how many 720p cameras a machine carries. Needs mediamtx."""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measure import CPU, describe_machine, print_table
from tests.app.cameras.programs import MediaServer
from tests.app.cameras.scenes import panning
from tests.app.servers import STREETPOOL, in_process, wait_until

SIZE, RATE, BIT_RATE, FRAMES = (1280, 720), 15, 2_000_000, 60
FPS, SETTLE_SECONDS, SECONDS = 3, 4, 12
PLACES = {"lines": {"gate": [640, 720, 640, 0]}, "zones": {"bay": [0, 0, 600, 0, 600, 720, 0, 720]}}


def pictures(clip: Path | None) -> list[Image.Image]:
    """Return a loop without a cut: of the clip's start, or else of a pan over the sample photo."""
    if not clip:
        return panning(SIZE)
    with av.open(clip) as container:
        frames = itertools.islice(container.decode(video=0), FRAMES // 2)
        way = [frame.to_image().resize(SIZE) for frame in frames]
    return way + way[::-1]


def encode(path: Path, images: Iterable[Image.Image]) -> Path:
    """Write what a camera would send: noisy, at a fixed bit rate, with a key frame every 2 s."""
    rng = np.random.default_rng(0)
    options = {"preset": "veryfast", "bf": "0", "g": str(2 * RATE)}
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", RATE, options, bit_rate=BIT_RATE)
        stream.width, stream.height = SIZE
        for image in images:
            noisy = np.asarray(image) + rng.integers(-6, 7, (*SIZE[::-1], 1), np.int16)
            frame = av.VideoFrame.from_ndarray(noisy.clip(0, 255).astype(np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decoding_cores(clip: Path) -> float:
    """Return the share of a core that FFmpeg needs to do nothing but decode the stream."""
    with av.open(clip) as container:
        container.streams.video[0].codec_context.thread_count = 1
        began = time.thread_time()
        frames = sum(1 for _ in container.decode(video=0))
    return (time.thread_time() - began) * RATE / frames


def totals(client: Any) -> Counter[str]:
    """Return the time, the CPU's seconds, and the pictures so far by camera and by outcome."""
    found: Any = Counter()
    found["time"] = time.monotonic()
    for family in text_string_to_metric_families(client.get("/metrics").text):
        for sample in family.samples:
            if sample.name == "process_cpu_seconds_total":
                found["cpu"] = sample.value
            elif sample.name == "streetpool_camera_pictures_total":
                found.update(dict.fromkeys(sample.labels.values(), sample.value))
    return found


def watch(folder: Path, url: str, number: int, decoding: float) -> Iterator[str]:
    cameras = {f"camera{i}": {"url": url, "fps": FPS, **PLACES} for i in range(number)}
    (config := folder / "cameras.yaml").write_text(json.dumps({"cameras": cameras}))
    with in_process(STREETPOOL, "serve", "--cameras", config, stderr=subprocess.DEVNULL) as client:

        def lags() -> list[float]:
            time.sleep(0.5)
            return [
                c["lag_seconds"] if c["online"] else np.inf for c in client.get("/cameras").json()
            ]

        wait_until(lambda: max(lags()) < np.inf)
        time.sleep(SETTLE_SECONDS)
        before, seen = totals(client), list[float]()
        while time.monotonic() < before["time"] + SECONDS:
            seen += lags()
        spent = totals(client) - before
    cores = spent["cpu"] / spent["time"]
    yield f"{min(spent[name] for name in cameras) / spent['time']:.1f}"
    yield f"{statistics.median(seen):.2f}, {max(seen):.2f}"
    yield f"{spent['searched'] / (spent['searched'] + spent['still']):.0%}"
    yield f"{cores:.2f}"
    yield f"{cores / number / decoding:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", nargs="?", type=Path, help="a video from a fixed camera")
    parser.add_argument("--busy", nargs="*", type=int, default=[4, 8], help="numbers of cameras")
    parser.add_argument("--still", nargs="*", type=int, default=[16, 32], help="the same")
    options = parser.parse_args()
    print(describe_machine(CPU, ["av", "openvino"]), end="\n\n")
    busy, rows = pictures(options.clip), []
    scenes = {"busy": busy, "still": busy[:1] * FRAMES}
    with tempfile.TemporaryDirectory() as name, MediaServer(folder := Path(name)) as media:
        for scene in filter(vars(options).get, scenes):
            decoding = decoding_cores(clip := encode(folder / f"{scene}.mp4", scenes[scene]))
            with media.showing(scene, clip) as url:
                for number in vars(options)[scene]:
                    rows.append((f"{number} {scene}", *watch(folder, url, number, decoding)))
    header = "slowest fps", "lag s: median, most", "searched", "cores", "ratio to decoding alone"
    print_table(["cameras", *header], rows)


if __name__ == "__main__":
    main()
