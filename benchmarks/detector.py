"""`python -m benchmarks.detector [DEVICE]`: from a JPEG to boxes, beside YOLO11n and by stage."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.measure import (
    CPU,
    Stopwatch,
    Timing,
    describe_machine,
    print_table,
    race,
    sample_jpeg,
)
from benchmarks.peers import Yolo, add_yolo_option
from models import Detector, InputError
from models.backends import Frame
from models.checkpoint import PRESETS
from models.detections import SearchOptions
from models.pictures.decoding import decode
from models.spec import DEFAULT_SIZE

SQUARE = DEFAULT_SIZE, DEFAULT_SIZE
ROUNDS = 20


def stages(detector: Detector, jpeg: bytes) -> dict[str, Timing]:
    """Time the parts of real calls in the OpenVINO backend."""
    backend: Any = detector.backend
    watch, times = Stopwatch(CPU), defaultdict(list)

    def timing(step: Callable[..., Any], before: str, own: str) -> Callable[..., Any]:
        def run(*inputs: Any) -> Any:
            watch.lap(before)
            outputs = step(*inputs)
            watch.lap(own)
            return outputs

        return run

    with ExitStack() as stack:
        for owner, name, before, own in (
            (backend._features, "run", "to array", "convolutions"),
            (backend, "_propose", "convolutions", "proposals"),
            (backend, "_refine", "RoI pooling", "head"),
        ):
            stack.enter_context(
                patch.object(owner, name, timing(getattr(owner, name), before, own))
            )
        for _ in range(30):
            watch.start()
            picture = decode(jpeg, DEFAULT_SIZE)
            watch.lap("decode")
            detector.search(picture, SearchOptions())
            watch.lap("merging")
            for name, milliseconds in watch.laps.items():
                times[name].append(milliseconds)
    return {name: Timing(each) for name, each in times.items()}


def contenders(detector: Detector) -> Iterator[tuple[str, Callable[[], object]]]:
    square, usual, large = (sample_jpeg(*size) for size in (SQUARE, (640, 480), (4000, 3000)))
    yield detector.name, lambda: detector(square)
    yield f"{detector.name}, 640×480", lambda: detector(usual)
    yield f"{detector.name}, 12 megapixels", lambda: detector(large)
    if (batch := detector.backend.max_batch) > 1:
        (view,) = detector.views(picture := decode(square), SearchOptions())
        frames = [Frame(view.render(picture), view.size_wh)] * batch
        yield f"{detector.name}, {batch} decoded frames", lambda: detector.backend(frames)


def main(device: torch.device, models: list[str], yolo: Path | None) -> None:
    print(describe_machine(device, ["torch", "triton"] if device != CPU else ["openvino"]), "\n")
    jpeg, detectors = sample_jpeg(*SQUARE), []
    runs: dict[str, Callable[[], object]] = {}
    if yolo:
        peer = Yolo(yolo)
        runs["YOLO11n, int8"] = lambda: peer.search(decode(jpeg, DEFAULT_SIZE), Yolo.THRESHOLD)
    for name in models:
        try:
            detectors.append(Detector.load(name, device=str(device)))
            runs.update(contenders(detectors[-1]))
        except InputError as error:
            print(f"{name} is left out: {error}\n")
    timings = race(runs, device, ROUNDS)
    first = next(iter(timings.values())).median
    rows = [(name, each, f"{each.median / first:.2f}") for name, each in timings.items()]
    print_table(["a 640×640 JPEG to boxes", "ms", "ratio"], rows)
    if parts := {d.name: stages(d, jpeg) for d in detectors if d.runtime == "openvino"}:
        header = ["stage, ms", *next(iter(parts.values()))]
        print_table(header, [[name, *each.values()] for name, each in parts.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", type=torch.device, default=CPU)
    parser.add_argument("--models", nargs="+", default=list(PRESETS))
    add_yolo_option(parser)
    main(**vars(parser.parse_args()))
