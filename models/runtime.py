"""The tuned CPU path: OpenVINO runs the trunk and the head's layers, around our RoI kernel.

It picks bf16 where the CPU has it. Boxes never enter it, so their arithmetic stays fp32.
"""

import functools
import hashlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from models.files import replacing
from models.network import Network
from models.network.head import HINTS

# OpenVINO reports usage over the network as it is imported, unless that package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

log = logging.getLogger(__name__)

# A model compiled for one shape is a tenth faster, but holds 50 MB of its own. These heights and
# widths get one: 4:3, 16:9 and a camera recorder's square crop. All others share a model.
COMMON_SHAPES = ((480, 640), (384, 640), (320, 320))
# The kernels that a model for any shape may keep; the default of 5,000 grows for hours.
KERNELS_KEPT = 2000


def accelerate(network: Network, threads: int) -> None:
    """Replace the network's two dense parts by compiled ones."""
    core = ov.Core()
    options = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    core.set_property("CPU", {"PERFORMANCE_HINT": "LATENCY", **options})
    pixels, width = torch.zeros(1, 64, 64, 3, dtype=torch.uint8), network.config.pooled_width
    trunk = _convert(core, _CellsLast(network.trunk), [pixels], [[1, -1, -1, 3]])
    examples = [torch.zeros(2, width), torch.zeros(2, HINTS)]
    layers = _convert(core, network.head.layers, examples, [[-1, width], [-1, HINTS]])
    network.trunk, network.head.layers = CompiledTrunk(core, trunk), CompiledLayers(core, layers)


class CompiledTrunk(nn.Module):
    def __init__(self, core: Any, model: Any) -> None:
        super().__init__()
        self._core, self._model, self._lock = core, model, threading.Lock()
        self._request = functools.cache(self._compile)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        shape = pixels.shape[1:3]
        with self._lock:
            request = self._request(shape if shape in COMMON_SHAPES else None)
            results = [_infer(request, image[None]) for image in pixels]
        dense, *maps = (
            results[0] if len(results) == 1 else map(torch.cat, zip(*results, strict=True))
        )
        return dense, *(each.permute(0, 3, 1, 2) for each in maps)

    def _compile(self, shape: tuple[int, int] | None) -> Any:
        model = self._model.clone()
        if shape:
            model.reshape([1, *shape, 3])
        options = {"CPU_RUNTIME_CACHE_CAPACITY": KERNELS_KEPT}
        return self._core.compile_model(model, "CPU", options).create_infer_request()


class CompiledLayers(nn.Module):
    def __init__(self, core: Any, model: Any) -> None:
        super().__init__()
        self._request = core.compile_model(model, "CPU").create_infer_request()
        self._lock = threading.Lock()

    def forward(self, pooled: Tensor, hints: Tensor) -> Tensor:
        with self._lock:
            return _infer(self._request, pooled, hints)[0]


class _CellsLast(nn.Module):
    """Hands out maps as (N, H, W, C), as OpenVINO holds them and our kernel reads them."""

    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        dense, *maps = self.trunk(pixels)
        return dense, *(each.permute(0, 2, 3, 1) for each in maps)


def _infer(request: Any, *inputs: Tensor) -> list[Tensor]:
    outputs = request.infer([each.numpy() for each in inputs], share_inputs=True)
    return [torch.from_numpy(each) for each in outputs.to_tuple()]


def _convert(
    core: Any, module: nn.Module, examples: Sequence[Tensor], shapes: list[list[int]]
) -> Any:
    """Trace a module, or read what an earlier start traced from the same weights and code."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "streetpool"
    graph = folder / f"{_fingerprint(module)}.xml"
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


def _fingerprint(module: nn.Module) -> str:
    digest = hashlib.sha256(f"{ov.__version__} {module}".encode())
    for source in [Path(__file__), *sorted(Path(__file__).parent.glob("network/*.py"))]:
        digest.update(source.read_bytes())
    for weight in module.state_dict().values():
        digest.update(weight.numpy().tobytes())
    return digest.hexdigest()[:32]
