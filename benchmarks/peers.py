"""Other detectors at 640×480, with untrained weights: they are here to be timed."""

import io
import os
import tempfile
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
import torchvision
from PIL import Image

from models.hardware import usable_cores

FASTER_RCNN = {"small": "fasterrcnn_mobilenet_v3_large_fpn", "large": "fasterrcnn_resnet50_fpn"}


def faster_rcnn(name: str, proposals: int = 1000) -> Callable[[], object]:
    """Return the bare forward pass of a torchvision model. 1000 proposals is its default."""
    torch.manual_seed(0)
    options = {"weights": None, "weights_backbone": None, "rpn_post_nms_top_n_test": proposals}
    model = torchvision.models.get_model(name, min_size=480, max_size=640, **options).eval()
    images = [torch.rand(3, 480, 640)]
    return torch.inference_mode()(lambda: model(images))


def yolo26n(jpeg: bytes) -> Callable[[], object] | None:
    """Return YOLO26n from JPEG to boxes in our runtime, if Ultralytics (AGPL) is installed."""
    if not find_spec("ultralytics"):
        return None
    from models.runtime import CompiledForImages

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": folder, "YOLO_VERBOSE": "false"}
        from ultralytics import YOLO

        network = YOLO("yolo26n.yaml").model.eval().requires_grad_(False)
    # Untrained norms are all alike, and a compiler would make use of that.
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.bias.normal_(std=0.1)
    head = network.model[-1]
    head.end2end, head.max_det = True, 64  # The tracing example has too few cells for 300.
    network = network.fuse(verbose=False)
    head.export, head.format, head.dynamic = True, "openvino", True
    compiled = CompiledForImages(_FromPixels(network), usable_cores())

    def detect() -> object:
        pixels = torch.from_numpy(np.array(Image.open(io.BytesIO(jpeg))))
        boxes = compiled(pixels[None])[0][0]
        return boxes[boxes[:, 4] > 0.25].tolist()

    return detect


class _FromPixels(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor) -> object:
        return self.network(pixels.permute(0, 3, 1, 2).float() / 255)
