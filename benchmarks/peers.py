"""YOLO11n in int8 on OpenVINO, the detector to beat. Its weights are AGPL, and only measured."""

import os
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from PIL import Image

from models import Detections
from models.boxes import nms
from models.hardware import usable_cores
from models.pictures.decoding import Picture, fit
from models.spec import STREET_CLASSES

SIZE, PADDING, OVERLAP = 640, (114, 114, 114), 0.7
# The rows of its output that score a person and a car.
ROWS = [4, 6]


def add_yolo_option(parser: ArgumentParser) -> None:
    parser.add_argument("--yolo", type=Path, help="yolo11n.xml in int8; see docs/performance.md")


class Yolo:
    """It gets every help that we do: our decoder, scaling inside the graph, and two classes."""

    THRESHOLD = 0.25

    def __init__(self, xml: Path) -> None:
        from models.backends.runtime import ov

        core = ov.Core()
        steps = ov.preprocess.PrePostProcessor(core.read_model(xml))
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255)
        settings: dict[str, object]
        settings = {"INFERENCE_NUM_THREADS": usable_cores(), "ENABLE_CPU_PINNING": False}
        if "ONEDNN_MAX_CPU_ISA" in os.environ:  # OpenVINO would still ask for bf16.
            settings |= {"INFERENCE_PRECISION_HINT": "f32"}
        self._request = core.compile_model(steps.build(), "CPU", settings).create_infer_request()

    def search(self, picture: Picture, min_score: float) -> Detections:
        image, size = picture.image, fit(picture.size_wh, SIZE)
        corner = (SIZE - size[0]) // 2, (SIZE - size[1]) // 2
        if image.size != (SIZE, SIZE):
            image = Image.new("RGB", (SIZE, SIZE), PADDING)
            image.paste(picture.image.resize(size, Image.Resampling.BILINEAR), corner)
        pixels = np.asarray(image)[None]
        (outputs,) = self._request.infer(pixels, share_inputs=True, share_outputs=True)[0]

        class_ids, cells = np.nonzero(outputs[ROWS] >= min_score)
        scores = outputs[ROWS][class_ids, cells]
        centre, extent = np.split(outputs[:4, cells].T, 2, 1)
        boxes = np.hstack([centre - extent / 2, centre + extent / 2])
        kept = nms(boxes + 2 * SIZE * class_ids[:, None], scores, OVERLAP)[:100]
        boxes = (boxes[kept] - corner * 2).clip(0, size * 2) * max(picture.size_wh) / SIZE
        return Detections(boxes, scores[kept], class_ids[kept], STREET_CLASSES)
