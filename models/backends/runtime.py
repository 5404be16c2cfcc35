"""OpenVINO, imported so that it sends nothing anywhere."""

import sys

# It reports usage over the network as it is imported, unless that package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

__all__ = ["ov"]
