"""The detector. `Detector.load("small")(image)` returns its detections."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from models.errors import InputError

if TYPE_CHECKING:
    from models.detections import Box, Detection
    from models.detector import Detector

__all__ = ["Box", "Detection", "Detector", "InputError"]


def __getattr__(name: str) -> Any:
    """Import torch only when a detector is wanted, so that `--help` answers at once."""
    if name in __all__:
        return getattr(import_module("models.detector"), name)
    raise AttributeError(f"module 'models' has no attribute {name!r}")
