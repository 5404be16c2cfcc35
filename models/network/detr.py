"""The frozen part of `large`: DETR (Carion et al. 2020), which gives both maps and proposals.

Shapes: N images, Q = 100 queries. No checkpoint holds these weights.
"""

import logging
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from models.config import DETR
from models.errors import CheckpointError
from models.network.backbone import Normalise

REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
FILES = ("config.json", "model.safetensors")
# Our classes among DETR's, which are COCO's.
COCO_IDS = [1, 3]


class Detr(nn.Module):
    """Gives (N, Q, classes + 4 + 256) queries, then (N, H, W, C) maps at strides 8, 16 and 32.

    A query holds each class's probability, its box's centre and size as shares of the input, and
    the decoder's state. The coarsest map is the encoder's output.
    """

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        if not find_spec("transformers"):
            raise CheckpointError("this model needs the transformers package; use --model small")
        self.normalise = Normalise()
        self.stock: Any = _load(folder or download())
        _fold_norms(self.resnet)
        self.eval().requires_grad_(False)

    @property
    def resnet(self) -> Any:
        return self.stock.model.backbone.model

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        model = self.stock.model
        _, fine, middle, coarse = self.resnet(self.normalise(pixels))
        cells = model.input_projection(coarse)
        everywhere = torch.ones_like(cells[:, 0], dtype=torch.bool)
        places = model.position_embedding(cells.shape, cells.device, torch.float, everywhere)
        where = {"spatial_position_embeddings": places.to(cells.dtype).flatten(2).transpose(1, 2)}
        memory = model.encoder(
            inputs_embeds=cells.flatten(2).transpose(1, 2), **where
        ).last_hidden_state

        slots = model.query_position_embeddings.weight.expand(pixels.shape[0], -1, -1)
        state = model.decoder(
            inputs_embeds=torch.zeros_like(slots),
            object_queries_position_embeddings=slots,
            encoder_hidden_states=memory,
            **where,
        ).last_hidden_state
        chances = self.stock.class_labels_classifier(state).float().softmax(2)[..., COCO_IDS]
        with torch.autocast(state.device.type, enabled=False):  # bf16 is too coarse for boxes.
            boxes = self.stock.bbox_predictor(state.to(slots.dtype)).float().sigmoid()
        maps = fine.permute(0, 2, 3, 1), middle.permute(0, 2, 3, 1)
        encoded = memory.reshape(cells.shape[0], cells.shape[2], cells.shape[3], -1)
        return torch.cat([chances, boxes, state.float()], 2), *maps, encoded


def _fold_norms(module: nn.Module) -> None:
    """In a ResNet a norm follows each convolution. Frozen, it can be part of it."""
    children = list(module.named_children())
    for (_, conv), (name, _) in pairwise(children):
        if isinstance(conv, nn.Conv2d):
            norm = getattr(module, name)
            about = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, None, *about)
            setattr(module, name, nn.Identity())
    for _, child in children:
        _fold_norms(child)


def download() -> Path:
    """Return the folder in the hub's cache. Once it is there, this uses no network."""
    import huggingface_hub

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        paths = [huggingface_hub.hf_hub_download(DETR, name, revision=REVISION) for name in FILES]
    except Exception as error:  # The hub's client, and the HTTP library under it, raise many kinds.
        raise CheckpointError(
            f"this model needs {DETR} (167 MB) from the Hugging Face Hub, and the download failed "
            f"({type(error).__name__}: {str(error)[:200]}). Without a network, give a copy with "
            "--detr FOLDER, or use --model small."
        ) from error
    return Path(paths[0]).parent


def _load(folder: Path) -> Any:
    from safetensors import SafetensorError
    from transformers import DetrForObjectDetection

    logging.getLogger("transformers").setLevel(logging.ERROR)  # It warns of unused counters.
    if not all((folder / name).is_file() for name in FILES):
        raise CheckpointError(f"{folder} must hold {' and '.join(FILES)} of {DETR}")
    try:
        model, report = DetrForObjectDetection.from_pretrained(
            folder, local_files_only=True, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"{len(report['missing_keys'])} weights are missing")
    except (SafetensorError, OSError, ValueError, RuntimeError) as error:
        raise CheckpointError(f"{folder} is not a whole copy of {DETR}: {error}") from error
    return model
