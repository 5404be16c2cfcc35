"""Any detector of the Transformers library, such as D-FINE, RT-DETR or DETR."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from transformers import AutoImageProcessor, AutoModelForObjectDetection
from transformers.utils import logging as transformers_logging

from models.backends.base import Frame, LoadedBackend, Prediction
from models.backends.devices import choose_device
from models.errors import CheckpointError, InputError
from models.spec import ALIASES, STREET_CLASSES, ModelSpec, Scoring

# Such a model's scores are left as they are, and it repeats a box only where tiles overlap.
SCORING = Scoring(trust=1, slope=1, offset=0, same=0.8, softness=math.inf)
# A softmax over the classes and "nothing", as in DETR, is far surer than a sigmoid for each class.
SOFTMAX_THRESHOLD, SIGMOID_THRESHOLD = 0.8, 0.5


class TransformersBackend(LoadedBackend):
    """It finds people and cars if the model knows either, and else all of the model's classes."""

    runtime = "torch"

    def __init__(self, model: str, device: str, threads: int) -> None:
        self.name, self.device = Path(model).name, str(choose_device(device))
        if threads:
            torch.set_num_threads(threads)
        self._model, self._processor = _load(model)
        self._model.to(self.device).eval()
        labels = {i: name.strip().lower() for i, name in self._model.config.id2label.items()}
        names = {i: ALIASES.get(name, name) for i, name in labels.items()}
        street = tuple(name for name in STREET_CLASSES if name in names.values())
        classes = street or tuple(dict.fromkeys(filter(None, names.values())))
        self._class_ids = {i: classes.index(name) for i, name in names.items() if name in classes}
        softmax = hasattr(self._model.config, "eos_coefficient") and not hasattr(
            self._model.config, "use_focal_loss"
        )
        threshold = SOFTMAX_THRESHOLD if softmax else SIGMOID_THRESHOLD
        self.spec = ModelSpec(classes=classes, threshold=threshold, scoring=SCORING, padded=False)

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        return [self._predict(frame) for frame in frames]

    @torch.inference_mode()
    def _predict(self, frame: Frame) -> Prediction:
        if not frame.quota.most:
            raise InputError(f"{self.name} has no head that could judge proposals.")
        # A model that was trained at one size gets that size, and any other the view's own.
        fixed = self._processor.size.get("height") is not None
        inputs = self._processor(
            Image.fromarray(frame.pixels), do_resize=fixed, return_tensors="pt"
        )
        outputs = self._model(**inputs.to(self.device))
        (found,) = self._processor.post_process_object_detection(outputs, 0, [frame.size_wh[::-1]])
        boxes, scores, labels = (found[name].cpu() for name in ("boxes", "scores", "labels"))
        class_ids = np.array([self._class_ids.get(i, -1) for i in labels.tolist()], int)
        own = class_ids[:, None] == np.arange(len(self.spec.classes))
        logits = np.where(own, scores.logit(1e-6).numpy()[:, None], -np.inf)
        return Prediction(boxes.numpy(), logits, boxes.numpy(), logits)


def _load(model: str) -> tuple[Any, Any]:
    """Safetensors only, and never the repository's own code: neither can run anything."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        network, report = AutoModelForObjectDetection.from_pretrained(
            model, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"{len(report['missing_keys'])} of its weights are missing")
        return network, AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
    except (SafetensorError, OSError, ValueError, RuntimeError) as error:
        raise CheckpointError(
            f"{model!r} is no checkpoint, nor a Transformers detector in safetensors: "
            f"{' '.join(str(error).split())[:300]}"
        ) from error
