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

from numpy.typing import NDArray

from models.backends.cache import cached
from models.backends.runtime import ov
from models.checkpoint import Export
from models.errors import CheckpointError, InputError

Array = NDArray[Any]
Shape = tuple[int, ...]

# A model compiled for one shape is faster, but holds memory of its own. On a CPU these heights and
# widths get one: 4:3, 16:9, a square and a camera recorder's crop. All others share a model.
COMMON_SHAPES = ((480, 640), (384, 640), (640, 640), (320, 320))
MODELS_KEPT = 6
# After this many calls in a row, a shape is the one that is run on several streams.
STREAK = 8
CPU_SETTINGS = {
    # OpenVINO would pick bf16 where the CPU has it, which is too coarse for boxes.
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
        compiled = _core().compile_model(_read(export, name), "CPU", settings)
        self._requests = Requests(lambda: compiled)

    def __call__(self, *inputs: Array) -> list[Array]:
        with self._requests.run(*inputs) as outputs:
            return [each.copy() for each in outputs]


class ImageGraph:
    """A graph of (1, H, W, 3) pixels, compiled for each shape as that is first met.

    A lone call gets every thread. Calls at once share them out, which wastes less, but each then
    needs its own copy of the model. So only one shape is run that way, and the others take turns.
    """

    def __init__(self, export: Export, name: str, device: str, threads: int) -> None:
        if device != "CPU":
            _check_present(device)
        self._export, self._name, self._device, self._threads = export, name, device, threads
        self._digest = export.digest
        self.streams = 2 if threads > 1 or device != "CPU" else 1
        self._models: OrderedDict[object, Requests] = OrderedDict()
        self._lock, self._running = threading.Lock(), 0
        self._recent: deque[Shape] = deque(maxlen=STREAK)
        self._busiest: Shape | None = None

    @contextmanager
    def run(self, pixels: Array) -> Iterator[tuple[Array, ...]]:
        shape = pixels.shape[1:3]
        with self._lock:
            fixed = shape in COMMON_SHAPES or self._device != "CPU"
            key = (shape, self._choose_streams(shape)) if fixed else (None, 1)
            requests = self._models.pop(key, None) or Requests(partial(self._compile, *key))
            self._models[key] = requests
            if len(self._models) > MODELS_KEPT:
                self._models.popitem(last=False)
            self._running += 1
        try:
            with requests.run(pixels) as outputs:
                yield outputs
        finally:
            with self._lock:
                self._running -= 1

    def _choose_streams(self, shape: Shape) -> int:
        self._recent.append(shape)
        if not self._running or self.streams == 1:
            return 1
        if shape != self._busiest and self._recent.count(shape) == STREAK:
            self._models.pop((self._busiest, self.streams), None)
            self._busiest = shape
        return self.streams if shape == self._busiest else 1

    def _compile(self, shape: Shape | None, streams: int) -> Any:
        core, device = _core(), self._device
        settings = CPU_SETTINGS | {"INFERENCE_NUM_THREADS": self._threads, "NUM_STREAMS": streams}
        settings = settings if device == "CPU" else {}

        def compile_blob() -> bytes:
            model = _read(self._export, self._name)
            if shape:
                model.reshape([1, *shape, 3])
            return bytes(core.compile_model(model, device, settings).export_model().getvalue())

        # What is compiled suits only this kind of device.
        traits = [
            core.get_property(device, t) for t in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        traits.append(os.environ.get("ONEDNN_MAX_CPU_ISA"))
        key = self._digest, self._name, shape, settings, ov.__version__, traits
        return core.import_model(cached(key, compile_blob), device, settings)


def has_fast_int8() -> bool:
    """On ARM OpenVINO only simulates int8, which is slower than floating point."""
    return platform.machine().lower() in ("x86_64", "amd64")


@cache
def _core() -> Any:
    return ov.Core()


def _check_present(device: str) -> None:
    present = _core().available_devices
    if not any(device in (each, each.partition(".")[0], f"{each}.0") for each in present):
        raise InputError(
            f"cannot use device {device!r} (OpenVINO sees {', '.join(present)}); "
            "try 'cpu', or 'cuda' for an NVIDIA GPU"
        )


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
