"""The detector. `Detector.load("small")(image)` returns its detections."""

from models.detections import Box, Detection, Detections
from models.detector import Detector
from models.errors import InputError

__all__ = ["Box", "Detection", "Detections", "Detector", "InputError"]
