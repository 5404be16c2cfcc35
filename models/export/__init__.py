"""A network in a form that runs without PyTorch: OpenVINO's graphs, or one ONNX file."""

import logging
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from torch import Tensor, nn

from models.backends.cache import cached
from models.checkpoint import Checkpoint, Export
from models.export.graphs import Inputs, split_network
from models.network import Network
from models.network.trunks import find_trunk

log = logging.getLogger(__name__)


def with_export(checkpoint: Checkpoint) -> Checkpoint:
    """Add the export, unless the trunk is frozen: a checkpoint holds nothing of such a trunk."""
    if find_trunk(checkpoint.spec.config.trunk).frozen:
        return checkpoint
    return replace(checkpoint, export=export(checkpoint))


def export(checkpoint: Checkpoint, trunk_files: Path | None = None) -> Export:
    """Trace the graphs. Layers with a recorded range become int8."""
    stored = checkpoint.as_stored()
    network = Network.load(stored, trunk_files).eval().requires_grad_(False)
    graphs = split_network(network, stored.ranges)
    files = {k: v for name, graph in graphs.items() for k, v in trace(name, *graph).items()}
    return Export(checkpoint.fingerprint(), files)


def cached_export(checkpoint: Checkpoint, trunk_files: Path | None) -> Export:
    key = checkpoint.fingerprint(), checkpoint.spec.classes, trunk_files
    return Export(key[0], cached_trace(key, lambda: export(checkpoint, trunk_files).files))


def cached_trace(key: object, make: Callable[[], dict[str, bytes]]) -> dict[str, bytes]:
    """Return the files that `make` traces, or that the same key and the same code gave before."""

    def packed() -> bytes:
        log.info("Exporting the model for OpenVINO, once.")
        return safetensors.numpy.save({k: np.frombuffer(v, np.uint8) for k, v in make().items()})

    package = Path(__file__).parents[1]
    code = sorted([*package.glob("export/*.py"), *package.glob("network/**/*.py")])
    arrays = safetensors.numpy.load(cached((key, [each.read_bytes() for each in code]), packed))
    return {name: each.tobytes() for name, each in arrays.items()}


def trace(name: str, module: nn.Module, inputs: Inputs) -> dict[str, bytes]:
    """Return the two files of a module's graph."""
    from models.backends.runtime import ov

    examples: tuple[Tensor, ...] = tuple(example for example, _ in inputs)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        model = ov.convert_model(
            module.eval(), example_input=examples, input=[s for _, s in inputs]
        )
        ov.save_model(model, Path(folder, f"{name}.xml"), compress_to_fp16=False)
        return {each.name: each.read_bytes() for each in sorted(Path(folder).iterdir())}
