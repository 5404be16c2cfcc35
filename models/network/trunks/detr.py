"""The trunk of `large`: DETR (Carion et al. 2020), which gives both maps and proposals.

Shapes: N images, Q = 100 queries, K boxes, C classes. No checkpoint holds these weights.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import box_area, box_convert, box_iou

from models.errors import CheckpointError
from models.geometry import SIDES
from models.network.proposer import Bounds, Proposals, where
from models.network.trunks import Normalise, Trunk
from models.spec import ALIASES, ModelSpec

NAME, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
FILES = ("config.json", "model.safetensors")
STATE = 256
# DETR says 0.999 of a box whose IoU is 0.9. This line takes its logits near to the IoU's.
SLOPE, OFFSET = 0.45, -1.2
LEAST_CHANCE = 0.01
# Beside the queries, the dense network adds boxes with a mean side under this, where DETR is weak.
SMALL_SIDE, QUERY_SHARE = 64, 0.7
# A query's box is tight already, so it counts as at most this long when it is moved. The head's
# full move would loosen more of them than it tightens, so at inference it is damped further.
TRAINING_REACH, REACH = 48.0, 16.0
_RESNET = "stock.model.backbone.model"


class Detr(Trunk):
    """Its coarsest map is the encoder's output, and its (N, Q, C + 4 + 256) queries hold each
    class's chance, the corners in pixels and the decoder's state."""

    widths = (512, 1024, STATE)
    frozen, padded = True, False  # Padding would shift its boxes.
    balanced = (f"{_RESNET}.conv1", "stock.model.*.mlp.fc?", "stock.model.*_attn.?_proj")
    whole = tuple(f"{_RESNET}.{name}" for name in ("*act?", "*.conv3", "*.downsample.0"))
    reading_whole = (
        f"{_RESNET}.*.conv?",
        f"{_RESNET}.*.downsample.0",
        "stock.model.input_projection",
    )

    def __init__(self, spec: ModelSpec, pretrained: bool, files: Path | None) -> None:
        super().__init__(spec, pretrained, files)
        self.normalise = Normalise()
        self.stock: Any = _load(files or download()).eval().requires_grad_(False)
        _fold_norms(self.resnet)
        coco = {ALIASES.get(name, name): i for i, name in self.stock.config.id2label.items()}
        self.known = nn.Buffer(
            torch.tensor([name in coco for name in spec.classes]), persistent=False
        )
        ids = [coco.get(name, 0) for name in spec.classes]
        self.coco_ids = nn.Buffer(torch.tensor(ids), persistent=False)

    @property
    def resnet(self) -> Any:
        return self.stock.model.backbone.model

    def fuse(self) -> None:
        # Unfused, its biases, sums and ReLUs take longer than its convolutions.
        self.resnet.compile(dynamic=False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        model = self.stock.model
        _, fine, middle, coarse = self.resnet(self.normalise(pixels))
        cells = model.input_projection(coarse)
        everywhere = torch.ones_like(cells[:, 0], dtype=torch.bool)
        places = model.position_embedding(cells.shape, cells.device, torch.float, everywhere)
        placed = {"spatial_position_embeddings": places.to(cells.dtype).flatten(2).transpose(1, 2)}
        memory = model.encoder(
            inputs_embeds=cells.flatten(2).transpose(1, 2), **placed
        ).last_hidden_state

        slots = model.query_position_embeddings.weight.expand(pixels.shape[0], -1, -1)
        state = model.decoder(
            inputs_embeds=torch.zeros_like(slots),
            object_queries_position_embeddings=slots,
            encoder_hidden_states=memory,
            **placed,
        ).last_hidden_state
        chances = self.stock.class_labels_classifier(state).float().softmax(2)[..., self.coco_ids]
        with torch.autocast(state.device.type, enabled=False):  # bf16 is too coarse for boxes.
            shares = self.stock.bbox_predictor(state.to(slots.dtype)).float().sigmoid()
        x1, y1, x2, y2 = box_convert(shares, "cxcywh", "xyxy").clamp(0, 1).unbind(2)
        height, width = pixels.shape[1], pixels.shape[2]
        boxes = torch.stack([x1 * width, y1 * height, x2 * width, y2 * height], 2)
        encoded = memory.reshape(cells.shape[0], cells.shape[2], cells.shape[3], STATE)
        queries = torch.cat([chances * self.known, boxes, state.float()], 2)
        return [fine, middle, encoded.permute(0, 3, 1, 2), queries]

    def propose(self, queries: Tensor, dense: Proposals, bounds: Bounds) -> Proposals:
        chance, boxes, logits, _ = _read(queries)
        best, order = chance.sort(descending=True)
        taken = order[where(best > LEAST_CHANCE)][: (QUERY_SHARE * bounds.most.float()).long()]
        added = where(self._may_miss(dense))
        own = Proposals.of(boxes, logits).subset(taken)
        return Proposals.joined([own, dense.subset(added[: bounds.most - taken.shape[0]])])

    def offer(self, queries: Tensor, dense: Proposals, most: int) -> Proposals:
        chance, boxes, logits, _ = _read(queries)
        best = chance.topk(int(QUERY_SHARE * most)).indices
        own = Proposals(boxes, logits, chance > LEAST_CHANCE).subset(best)
        return Proposals.joined([own, dense._replace(scored=dense.scored & self._may_miss(dense))])

    def _may_miss(self, dense: Proposals) -> Tensor:
        missed: Tensor = box_area(dense.boxes) < SMALL_SIDE**2
        return missed | ~self.known[dense.logits.argmax(1)]

    @staticmethod
    def hint_names(classes: Sequence[str]) -> list[str]:
        about = ["is it", "overlap", *(f"logit {name}" for name in classes), *SIDES, *range(STATE)]
        return [f"nearest query {each}" for each in about]

    def advise(self, queries: Tensor, boxes: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """Describe the nearest likely query. All hints are zero for a box that none overlaps."""
        chance, own, logits, states = _read(queries)
        overlaps = box_iou(boxes, own)
        overlaps = torch.where((chance > LEAST_CHANCE) & (overlaps > 0), overlaps, 0)
        overlap, nearest = overlaps.max(1)
        overlap, size = overlap[:, None], (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
        sides = (4 * (own[nearest] - boxes) / torch.cat([size, size], 1)).clamp(-3, 3)
        about = torch.cat([logits[nearest] / 2, sides, states[nearest] / 4], 1) * overlap.sqrt()
        is_query = overlap > 0.999
        reach = torch.where(is_query, TRAINING_REACH if training else REACH, 1e9)
        return torch.cat([is_query.float(), overlap, about], 1), reach


def _read(queries: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the (Q,) best chance of one image's queries, then their boxes, logits and states."""
    chances, boxes = queries[:, : -STATE - 4], queries[:, -STATE - 4 : -STATE]
    bounded = chances.clamp(1e-5, 1 - 1e-5)
    logits = SLOPE * (bounded / (1 - bounded)).log() + OFFSET
    return chances.amax(1), boxes, logits, queries[:, -STATE:]


def _fold_norms(module: nn.Module) -> None:
    """In a ResNet a norm follows each convolution. Frozen, it can be part of it."""
    children: list[tuple[str, Any]] = list(module.named_children())
    for (_, conv), (name, norm) in pairwise(children):
        if isinstance(conv, nn.Conv2d):
            about = norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, None, *about)
            setattr(module, name, nn.Identity())
    for _, child in children:
        _fold_norms(child)


def download() -> Path:
    """Return the folder in the hub's cache. Once it is there, this uses no network."""
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        paths = [huggingface_hub.hf_hub_download(NAME, name, revision=REVISION) for name in FILES]
    except Exception as error:  # The hub's client, and the HTTP library under it, raise many kinds.
        raise CheckpointError(
            f"this model needs {NAME} (167 MB) from the Hugging Face Hub, and the download failed "
            f"({type(error).__name__}: {str(error)[:200]}). Without a network, give a copy with "
            "--detr FOLDER, or use --model small."
        ) from error
    return Path(paths[0]).parent


def _load(folder: Path) -> Any:
    from safetensors import SafetensorError
    from transformers import DetrForObjectDetection
    from transformers.utils import logging

    logging.set_verbosity_error()  # It warns of unused counters.
    logging.disable_progress_bar()
    if not all((folder / name).is_file() for name in FILES):
        raise CheckpointError(f"{folder} must hold {' and '.join(FILES)} of {NAME}")
    try:
        model, report = DetrForObjectDetection.from_pretrained(
            folder, local_files_only=True, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"{len(report['missing_keys'])} weights are missing")
    except (SafetensorError, OSError, ValueError, RuntimeError) as error:
        raise CheckpointError(f"{folder} is not a whole copy of {NAME}: {error}") from error
    return model
