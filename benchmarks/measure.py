"""Timing, peak memory and tables, shared by the benchmarks."""

import io
import platform
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from models import heap

CPU = torch.device("cpu")
ROUNDS, TURN_SECONDS, GPU_TURN_SECONDS = 3, 0.3, 0.04
SPIN_CYCLES = 8_000_000
SAMPLE = Path(__file__).parents[1] / "app" / "static" / "street.jpg"


@dataclass(frozen=True)
class Timing:
    milliseconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.milliseconds)

    def percentile(self, percent: int) -> float:
        return statistics.quantiles(self.milliseconds, n=100, method="inclusive")[percent - 1]

    def __str__(self) -> str:
        """The median, and half the distance between the quartiles."""
        spread = (self.percentile(75) - self.percentile(25)) / 2
        digits = 0 if self.median >= 100 else 1 if self.median >= 1 else 3
        return f"{self.median:.{digits}f} ± {spread:.{digits}f}"


class Stopwatch:
    """Gives the time since the last lap to the lap's name."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.start()

    def start(self) -> None:
        self.laps: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, name: str) -> None:
        _wait_for(self._device)
        before, self._last = self._last, time.perf_counter()
        self.laps[name] += 1000 * (self._last - before)


def timed(
    work: Callable[[], object], seconds: float = 0.5, device: torch.device = CPU, least: int = 3
) -> Timing:
    """Run `work` once to warm it, then for about this long and at `least` so many times."""
    work()
    times: list[float] = []
    while len(times) < least or sum(times) < 1000 * seconds:
        _wait_for(device)
        began = time.perf_counter()
        work()
        _wait_for(device)
        times.append(1000 * (time.perf_counter() - began))
    return Timing(times)


def race(
    contenders: Mapping[str, Callable[[], object]], device: torch.device, rounds: int = ROUNDS
) -> dict[str, Timing]:
    """Time contenders in turns, so that a slow spell of the machine falls on all of them."""
    times: dict[str, list[float]] = defaultdict(list)
    turn = GPU_TURN_SECONDS if device.type == "cuda" else TURN_SECONDS
    for _ in range(rounds):
        for name, work in contenders.items():
            times[name] += timed(work, turn, device, least=1).milliseconds
    return {name: Timing(each) for name, each in times.items()}


def timed_on_gpu(work: Callable[[], object], rounds: int = 9) -> Timing:
    """Time the GPU alone. It spins while Python launches the work, as if busy with a network."""
    times = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(SPIN_CYCLES)
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return Timing(times)


def sample_jpeg(width: int, height: int) -> bytes:
    """Return the sample photo at this size. Noise gives it a camera's bytes for each pixel."""
    image = Image.open(SAMPLE).resize((width, height))
    noise = np.random.default_rng(0).integers(-6, 7, (height, width, 1), np.int16)
    noisy, file = (np.asarray(image) + noise).clip(0, 255).astype(np.uint8), io.BytesIO()
    Image.fromarray(noisy).save(file, "JPEG", quality=90)
    return file.getvalue()


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float:
    """Return how far memory rises while `work` runs. On the CPU this needs Linux and glibc."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - held) / 1e6
    heap.release_freed()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = resident_megabytes()
    work()
    return resident_megabytes(peak=True) - before


def resident_megabytes(process: int | str = "self", peak: bool = False) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[0]) * 1024 / 1e6


def describe_machine(device: torch.device, packages: Sequence[str]) -> str:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        name = f"{torch.get_num_threads()} cores of {names[0] if names else platform.machine()}"
    return ", ".join([name, *(f"{package} {version(package)}" for package in packages)])


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def _wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
