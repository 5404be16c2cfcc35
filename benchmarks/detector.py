"""`python -m benchmarks.detector [DEVICE]`: a JPEG's time stage by stage, and beside a peer."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import cast

import torch
from models.engine import Engine, Frame
from torch import nn

from benchmarks import peers
from benchmarks.measure import Stopwatch, Timing, describe_machine, print_table, race, sample_jpeg
from models import Detector, InputError
from models.checkpoint import PRESETS
from models.detections import SearchOptions
from models.pictures.decoding import decode
from models.pictures.views import plan_views

BATCH = 8


def stages(detector: Detector, jpeg: bytes) -> dict[str, Timing]:
    """Time the parts of real calls, through hooks."""
    engine = cast(Engine, detector.backend)
    head, watch = engine.network.head, Stopwatch(detector.device)
    hooks = []
    parts: list[tuple[nn.Module, str, str]] = [
        (engine.network.trunk, "pad", "convolutions"),
        (head.pool, "proposals", "RoI pooling"),
        (head, "proposals", "head"),
    ]
    for part, before, own in parts:
        hooks.append(part.register_forward_pre_hook(lambda *_, name=before: watch.lap(name)))
        hooks.append(part.register_forward_hook(lambda *_, name=own: watch.lap(name)))
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(30):
        watch.start()
        picture = decode(jpeg, 640)
        watch.lap("decode")
        detector.search(picture, SearchOptions())
        watch.lap("NMS")
        for name, milliseconds in watch.laps.items():
            times[name].append(milliseconds)
    for hook in hooks:
        hook.remove()
    return {name: Timing(each) for name, each in times.items()}


def contenders(name: str, detector: Detector) -> Iterator[tuple[str, Callable[[], object]]]:
    jpeg, large_jpeg = sample_jpeg(640, 480), sample_jpeg(4000, 3000)
    yield name, lambda: detector(jpeg)
    yield f"{name}, 12 megapixels", lambda: detector(large_jpeg)
    if detector.device.type == "cuda":
        (view,) = plan_views((640, 480), 640)
        frames = [Frame(view.render(decode(jpeg)), view.size_wh)] * BATCH
        yield f"{name}, a batch of {BATCH} decoded frames", lambda: detector.backend(frames)
    elif name == "small" and (yolo := peers.yolo26n(jpeg)):
        yield "YOLO26n, untrained", yolo


def main(device: torch.device) -> None:
    runtime = "triton" if device.type == "cuda" else "openvino"
    print(describe_machine(device, ["torch", runtime]), end="\n\n")
    if device.type == "cpu":
        torch.set_num_threads(1)  # As in the service: OpenVINO has the cores.
    for name in PRESETS:
        try:
            detector = Detector.load(name, device=str(device))
        except InputError as error:
            print(f"{name} is left out: {error}\n")
            continue
        timings = race(dict(contenders(name, detector)), device)
        rows = [
            (k, each, f"{each.median / timings[name].median:.2f}") for k, each in timings.items()
        ]
        print_table(["JPEG to boxes", "ms", "ratio"], rows)
        parts = stages(detector, sample_jpeg(640, 480))
        print_table(list(parts), [list(parts.values())])


if __name__ == "__main__":
    main(torch.device(sys.argv[1] if sys.argv[1:] else "cpu"))
