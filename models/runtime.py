"""The tuned CPU path: OpenVINO runs the trunk and the head's layers, around our RoI kernel.

Layers with recorded ranges run in int8. A model with none runs in bf16 where the CPU has it.
"""

import functools
import hashlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from models.files import replacing
from models.network import Network, OverDetr
from models.network.detr import Detr
from models.quantize import Ranges, mark_for_int8
from models.quantize.layers import RoundedWeights

# OpenVINO reports usage over the network as it is imported, unless that package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

log = logging.getLogger(__name__)

# A model compiled for one shape is a tenth faster, but holds 50 MB of its own. These heights and
# widths get one: 4:3, 16:9 and a camera recorder's square crop. All others share a model.
COMMON_SHAPES = ((480, 640), (384, 640), (320, 320))
# The kernels that a model for any shape may keep, which bounds its memory.
KERNELS_KEPT = 2000


def accelerate(network: Network, detr: Detr | None, ranges: Ranges, threads: int) -> None:
    """Replace the network's two dense parts by compiled ones."""
    mark_for_int8(network, ranges)
    if detr:
        mark_for_int8(detr, ranges)
        network.trunk = OverDetr(detr, network.trunk)
    network.trunk = CompiledForImages(network.trunk, threads)
    head = network.head
    rows = [torch.zeros(2, network.config.pooled_width), torch.zeros(2, head.hints)]
    head.layers = CompiledLayers(head.layers, rows, threads)


class CompiledForImages(nn.Module):
    """A module of (N, H, W, 3) pixels, run image by image: a CPU gains nothing from a batch."""

    def __init__(self, module: nn.Module, threads: int) -> None:
        super().__init__()
        self._core, self._lock = _core(module, threads), threading.Lock()
        pixels = torch.zeros(1, 64, 64, 3, dtype=torch.uint8)
        self._name = _fingerprint(module)
        self._model = _convert(self._core, module, self._name, [pixels], [[1, -1, -1, 3]])
        self._request = functools.cache(self._compile)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        shape = pixels.shape[1:3]
        with self._lock:
            request = self._request(shape if shape in COMMON_SHAPES else None)
            results = [_infer(request, image[None]) for image in pixels]
        if len(results) == 1:
            return tuple(results[0])
        return tuple(map(torch.cat, zip(*results, strict=True)))

    def _compile(self, shape: tuple[int, int] | None) -> Any:
        """Compiling int8 is slow, so keep the result, which suits only this kind of CPU."""
        traits = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES", "INFERENCE_NUM_THREADS"
        about: list[object] = [shape, torch.backends.cpu.get_cpu_capability()]
        about += [self._core.get_property("CPU", trait) for trait in traits]
        blob = _cache() / f"{self._name}-{hashlib.sha256(str(about).encode()).hexdigest()[:8]}.blob"
        with suppress(OSError, RuntimeError):
            return self._core.import_model(blob.read_bytes(), "CPU").create_infer_request()
        model = self._model.clone()
        if shape:
            model.reshape([1, *shape, 3])
        compiled = self._core.compile_model(model, "CPU")
        # Converting has already warned of a cache that cannot be written.
        with suppress(OSError, RuntimeError), replacing(blob) as scratch:
            scratch.write_bytes(compiled.export_model().getvalue())
        return compiled.create_infer_request()


class CompiledLayers(nn.Module):
    """A module of (K, width) inputs and one output."""

    def __init__(self, module: nn.Module, examples: Sequence[Tensor], threads: int) -> None:
        super().__init__()
        core, self._lock = _core(module, threads), threading.Lock()
        shapes = [[-1, each.shape[1]] for each in examples]
        model = _convert(core, module, _fingerprint(module), examples, shapes)
        self._request = core.compile_model(model, "CPU").create_infer_request()

    def forward(self, *inputs: Tensor) -> Tensor:
        with self._lock:
            return _infer(self._request, *inputs)[0]


def _core(module: nn.Module, threads: int) -> Any:
    core = ov.Core()
    budget = {"INFERENCE_NUM_THREADS": threads, "CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT}
    latency = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    core.set_property("CPU", budget | latency)
    # Beside int8, bf16 would add its error to a few cheap layers, and to DETR's boxes.
    if any(isinstance(each, RoundedWeights) for each in module.modules()):
        core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return core


def _infer(request: Any, *inputs: Tensor) -> list[Tensor]:
    outputs = request.infer([each.numpy() for each in inputs], share_inputs=True)
    return [torch.from_numpy(each) for each in outputs.to_tuple()]


def _convert(
    core: Any, module: nn.Module, name: str, examples: Sequence[Tensor], shapes: list[list[int]]
) -> Any:
    """Trace a module, or read what an earlier start traced from the same weights and code."""
    graph = _cache() / f"{name}.xml"
    try:
        return core.read_model(graph.read_bytes(), graph.with_suffix(".bin").read_bytes())
    except (OSError, RuntimeError):
        log.info("Converting the model for OpenVINO, once.")
    with warnings.catch_warnings(action="ignore"):
        model = ov.convert_model(module.eval(), example_input=tuple(examples), input=shapes)
    try:
        with replacing(graph) as scratch:
            ov.save_model(model, scratch, compress_to_fp16=False)
            scratch.with_suffix(".bin").replace(graph.with_suffix(".bin"))
    except (OSError, RuntimeError) as error:
        log.warning("Cannot cache the converted model (%s); every start will convert it.", error)
    return model


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "streetpool"


def _fingerprint(module: nn.Module) -> str:
    digest = hashlib.sha256(f"{ov.__version__} {module}".encode())
    here = Path(__file__).parent
    for source in [
        Path(__file__),
        *sorted([*here.glob("network/*.py"), *here.glob("quantize/*.py")]),
    ]:
        digest.update(source.read_bytes())
    for weight in module.state_dict().values():
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:32]
