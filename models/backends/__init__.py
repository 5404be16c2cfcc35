"""What runs a model: OpenVINO on its export, PyTorch on its weights, or Transformers."""

import logging
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from models.backends.base import Backend, Frame, LoadedBackend, Pooled, Prediction, Quota
from models.checkpoint import PRESETS, Checkpoint
from models.errors import InputError
from models.extras import needing_torch
from models.hardware import usable_cores

__all__ = ["RUNTIMES", "Backend", "Frame", "Pooled", "Prediction", "Quota", "load_backend"]

log = logging.getLogger(__name__)

RUNTIMES = ("auto", "openvino", "torch")
OPENVINO_DEVICE = re.compile(r"(?i)cpu|[gn]pu(\.\d+)?")
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.safetensors)")


def load_backend(
    model: str | Path, device: str, runtime: str, threads: int, trunk_files: Path | None
) -> LoadedBackend:
    """See `Detector.load`. PyTorch is imported only where it is needed."""
    if runtime not in RUNTIMES:
        raise InputError(f"unknown runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
    if _is_foreign(model):
        if runtime == "openvino":
            raise InputError("a Transformers detector runs in the torch runtime only")
        with needing_torch("a Transformers detector"):
            from models.backends.transformers import TransformersBackend

            return TransformersBackend(str(model), device, threads)

    name, checkpoint = Path(model).stem, Checkpoint.load(model)
    if device == "auto":
        device = "cpu" if runtime == "openvino" else _best_device()
    if runtime == "auto" and OPENVINO_DEVICE.fullmatch(device) and not find_spec("openvino"):
        log.warning("OpenVINO is unavailable; plain PyTorch serves, more slowly.")
    elif runtime != "torch" and OPENVINO_DEVICE.fullmatch(device):
        from models.backends.openvino import OpenVinoBackend

        return OpenVinoBackend(name, checkpoint, device, threads or usable_cores(), trunk_files)
    elif runtime == "openvino":
        raise InputError(f"the openvino runtime runs on cpu, GPU or NPU, not on {device!r}")
    with needing_torch(f"the torch runtime, for device {device!r},"):
        from models.backends.torch import TorchBackend

        return TorchBackend(name, checkpoint, device, threads, trunk_files)


def _is_foreign(model: str | Path) -> bool:
    """A mistyped path must not be sent to the hub, so a name there starts with no folder here."""
    if str(model) in PRESETS:
        return False
    is_name = isinstance(model, str) and HUB_NAME.fullmatch(model)
    return Path(model).is_dir() or bool(is_name and not Path(model).parent.exists())


def _best_device() -> str:
    """Look for a GPU's driver first, since asking PyTorch costs seconds and 500 MB."""
    drivers = Path("/dev/nvidiactl"), Path("/dev/kfd")
    if not (any(map(Path.exists, drivers)) or shutil.which("nvidia-smi")) or not find_spec("torch"):
        return "cpu"
    from models.backends.devices import choose_device

    return str(choose_device("auto"))
