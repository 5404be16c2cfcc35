"""An export's graphs, compiled for this machine and shared between threads."""

import os
import platform
import queue
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models import heap
from models.backends.cache import cached
from models.backends.runtime import ov
from models.checkpoint import Export
from models.errors import CheckpointError, InputError
from models.spec import COMMON_SIZES

Array = NDArray[Any]
Shape = tuple[int, ...]

# One for each common size, and one for all others.
MODELS_KEPT = len(COMMON_SIZES) + 1
# A shape is the only one in use when this many calls have had no other.
RECENT = 256
DEVICE_TRAITS = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
ISA_LIMIT = "ONEDNN_MAX_CPU_ISA"
CPU_SETTINGS = {
    # OpenVINO would pick bf16 where the CPU has it, which is too coarse for coordinates.
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
    # The kernels that a model for any shape may keep, which bounds its memory.
    "CPU_RUNTIME_CACHE_CAPACITY": 1000,
}


class Requests:
    """A model's inference requests, each lent to one thread at a time. The first compiles it."""

    def __init__(self, compile_model: Callable[[], Any]) -> None:
        self._compiled, self._compiling = cache(compile_model), threading.Lock()
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()

    def compiled(self) -> Any:
        with self._compiling:
            return self._compiled()

    @contextmanager
    def run(self, *inputs: Array) -> Iterator[tuple[Array, ...]]:
        """Yield the outputs, which are the request's own memory until the block ends."""
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self.compiled().create_infer_request()
        yield request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
        self._idle.put(request)


class Graph:
    """A small graph for proposals, which always runs on the CPU."""

    def __init__(self, export: Export, name: str, threads: int) -> None:
        settings = CPU_SETTINGS | {"INFERENCE_NUM_THREADS": threads}
        compiled = _load(export, name, "CPU", settings)
        self._requests = Requests(lambda: compiled)

    def __call__(self, *inputs: Array) -> list[Array]:
        with self._requests.run(*inputs) as outputs:
            return [each.copy() for each in outputs]


class ImageGraph:
    """A graph of (1, H, W, 3) pixels, compiled for each shape as that is first met.

    On a CPU, uncommon shapes share one slower model. A lone call gets every thread. Calls at once
    share them out, which wastes less, but each then needs its own copy of the model, some 40 MB.
    So that is done only while one shape is in use, and otherwise calls take turns.

    A `coarse` graph runs in bf16 where the CPU has that.
    """

    def __init__(
        self, export: Export, name: str, device: str, threads: int, coarse: bool = False
    ) -> None:
        if device != "CPU":
            _check_present(device)
        self._export, self._name, self._device, self._threads = export, name, device, threads
        self._coarse = coarse
        self.streams = 2 if threads > 1 or device != "CPU" else 1
        self._models: OrderedDict[tuple[Shape | None, int], Requests] = OrderedDict()
        self._lock, self._running = threading.Lock(), 0
        self._recent: deque[Shape | None] = deque(maxlen=RECENT)

    @contextmanager
    def run(self, pixels: Array) -> Iterator[tuple[Array, ...]]:
        height, width = pixels.shape[1:3]
        fixed = (width, height) in COMMON_SIZES or self._device != "CPU"
        with self._lock:
            requests = self._choose((height, width) if fixed else None)
            self._running += 1
        try:
            with requests.run(pixels) as outputs:
                yield outputs
        finally:
            with self._lock:
                self._running -= 1

    def _choose(self, shape: Shape | None) -> Requests:
        self._recent.append(shape)
        overlaps = shape and self._running and set(self._recent) == {shape}
        key = shape, self.streams if overlaps else 1
        if key not in self._models:
            # Room for several streams of one shape, or for one stream of several.
            for other, streams in list(self._models):
                if other != shape and max(streams, key[1]) > 1:
                    del self._models[other, streams]
            self._models[key] = Requests(partial(self._compile, *key))
        self._models.move_to_end(key)
        if len(self._models) > MODELS_KEPT:
            self._models.popitem(last=False)
        return self._models[key]

    def _compile(self, shape: Shape | None, streams: int) -> Any:
        settings = CPU_SETTINGS | {"INFERENCE_NUM_THREADS": self._threads, "NUM_STREAMS": streams}
        if self._coarse and has_fast_int8() and _prefers_bf16():
            settings["INFERENCE_PRECISION_HINT"] = "bf16"
        settings = settings if self._device == "CPU" else {}
        return _load(self._export, self._name, self._device, settings, shape and (1, *shape, 3))


def has_fast_int8() -> bool:
    """On ARM OpenVINO only simulates int8, which is slower than floating point."""
    return platform.machine().lower() in ("x86_64", "amd64")


@cache
def _core() -> Any:
    return ov.Core()


def _prefers_bf16() -> bool:
    """OpenVINO's own choice overlooks a limit on the instruction set, and then fails."""
    chosen = _core().get_property("CPU", "INFERENCE_PRECISION_HINT")
    return chosen == ov.Type.bf16 and ISA_LIMIT not in os.environ


def _check_present(device: str) -> None:
    present = _core().available_devices
    if not any(device in (each, each.partition(".")[0], f"{each}.0") for each in present):
        raise InputError(
            f"cannot use device {device!r} (OpenVINO sees {', '.join(present)}); "
            "try 'cpu', or 'cuda' for an NVIDIA GPU"
        )


def _load(
    export: Export, name: str, device: str, settings: dict[str, object], shape: Shape | None = None
) -> Any:
    def compile_blob() -> bytes:
        model = _read(export, name)
        if shape:
            model.reshape(list(shape))
        return bytes(core.compile_model(model, device, settings).export_model().getvalue())

    # What is compiled suits only this kind of device.
    core = _core()
    traits = [core.get_property(device, each) for each in DEVICE_TRAITS]
    traits.append(os.environ.get(ISA_LIMIT))
    blob = cached((export.digest, name, shape, settings, ov.__version__, traits), compile_blob)
    compiled = core.import_model(ov.Tensor(np.frombuffer(blob, np.uint8).copy()), device, settings)
    heap.release_freed()
    return compiled


def _read(export: Export, name: str) -> Any:
    try:
        model = _core().read_model(export.files[f"{name}.xml"], export.files[f"{name}.bin"])
    except (KeyError, RuntimeError) as error:
        raise CheckpointError(
            f"OpenVINO {ov.__version__} cannot read this model's export; upgrade it"
        ) from error
    if not has_fast_int8():
        for node in model.get_ops():
            if node.get_type_name() == "FakeQuantize":
                node.output(0).replace(node.input_value(0))
    return model
