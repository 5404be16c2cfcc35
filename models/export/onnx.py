"""The whole detector as one ONNX file of standard operators, from a picture to its detections.

Shapes: K proposals, D detections, C classes.
"""

import io
import json
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, nms, roi_pool

from models.backends.reductions import reduce_bins
from models.checkpoint import Checkpoint
from models.detections import SearchOptions
from models.geometry import locate_regions
from models.network import Network
from models.network.proposer import Bounds, ScoredBoxes, where
from models.pictures.views import CANVASES
from models.postprocess import LEAST_QUALITY, LEAST_SIDE, WEAK_CEILING, choose_quota
from models.spec import PADDING, SCALES, STRIDES
from pooling.geometry import snap

OPSET = 18
OUTPUTS = ["boxes", "scores", "classes"]


def export_onnx(checkpoint: Checkpoint, options: SearchOptions, trunk_files: Path | None) -> bytes:
    """Return the file. It runs in fp32, and keeps what scores from the options' `min_score`."""
    network = Network.load(checkpoint, trunk_files).eval().requires_grad_(False)
    file = io.BytesIO()
    torch.onnx.utils.register_custom_op_symbolic("aten::trunc", _trunc, OPSET)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            WholeDetector(network, options).eval(),
            (torch.zeros(1, 48, 64, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=OUTPUTS,
            dynamic_axes={"image": {1: "height", 2: "width"}}
            | {k: {0: "objects"} for k in OUTPUTS},
            opset_version=OPSET,
            dynamo=False,
        )
    model, spec = onnx.load_from_string(file.getvalue()), checkpoint.spec
    about = {"classes": json.dumps(spec.classes), "threshold": str(spec.threshold)}
    onnx.helper.set_model_props(model, about)
    return bytes(model.SerializeToString())


class WholeDetector(nn.Module):
    """`Detector.search` of the whole view, with each NumPy or Pillow step as tensors."""

    def __init__(self, network: Network, options: SearchOptions) -> None:
        super().__init__()
        self.network, self.spec, self.options = network, network.spec, options

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        picture_wh = torch.stack([torch.ones(()) * image.shape[axis] for axis in (2, 1)])
        pixels, size_wh = self._render(image, picture_wh)
        features = network(pixels)
        quota = torch.tensor(choose_quota(self.spec.scoring, self.options))
        proposals = network.propose(features, 0, Bounds.unpack(torch.cat([size_wh, quota])))
        # One more box, dropped again below, keeps every operator's input from being empty.
        proposals = proposals.plus(torch.tensor([[0.0, 0, 8, 8]]))
        pooled = self._pool(features.maps, proposals.boxes)
        boxes, logits = network.refine(pooled, [proposals], features.queries)
        boxes = boxes.clamp(min=0).minimum(size_wh.repeat(2)) * (picture_wh / size_wh).repeat(2)
        trusted = proposals.scored & ((boxes[:, 2:] - boxes[:, :2]).amin(1) > LEAST_SIDE)
        strong = proposals.logits.amax(1) > self.spec.scoring.weak
        ceiling = trusted * torch.where(strong, 1.0, WEAK_CEILING)
        return self._merge(ScoredBoxes(boxes, logits), ceiling.clamp(1e-9, 1 - 1e-6))

    def _render(self, image: Tensor, picture_wh: Tensor) -> tuple[Tensor, Tensor]:
        size_wh = (picture_wh * self.options.size / picture_wh.max()).round().clamp(min=1)
        if self.spec.padded:
            canvases = torch.tensor(CANVASES).float()
            whole = canvases[where((canvases - size_wh).amin(1) >= 0)[:1]][0]
        else:
            whole = size_wh = (size_wh / STRIDES[-1]).ceil() * STRIDES[-1]
        sizes = torch.cat([torch.tensor([1, 3]), size_wh[[1, 0]].long()])
        resized = _Resize.apply(image.permute(0, 3, 1, 2).float(), sizes)
        colour, gap = torch.tensor(PADDING).view(3, 1, 1), (whole - size_wh).long()
        padded = functional.pad(resized.round() - colour, (0, gap[0], 0, gap[1])) + colour  # type: ignore[arg-type]
        return padded.permute(0, 2, 3, 1), size_wh

    def _pool(self, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
        regions, choice = locate_regions(torch, boxes)

        def pool(bins: Any, maps: Sequence[Tensor]) -> Tensor:
            # Every map pools every box, but one that is not its own shrinks to a cell.
            total: Any = 0
            for i, (each, scale) in enumerate(zip(maps, SCALES, strict=True)):
                own = (choice == i).float()[:, None]
                cells = snap(regions * scale) * own
                grids = [bins(each, cells, n).flatten(1) for n in self.spec.config.levels]
                total = total + torch.cat(grids, 1) * own
            return total

        return reduce_bins(
            self.spec.config.pooling, maps, partial(pool, _max), partial(pool, _mean)
        )

    def _merge(self, refined: ScoredBoxes, ceiling: Tensor) -> tuple[Tensor, ...]:
        scoring, boxes, found = self.spec.scoring, refined.boxes, []
        overlaps = box_iou(boxes, boxes)
        overlaps = torch.where(overlaps > 0, overlaps, 0)
        for class_id in range(len(self.spec.classes)):
            quality = refined.logits[:, class_id].sigmoid().clamp(min=1e-9).minimum(ceiling)
            kept = nms(boxes, quality, scoring.same)
            voters = (overlaps[kept] >= scoring.same) & (ceiling >= quality[kept][:, None])
            votes = voters * (overlaps[kept] * quality) ** 2
            crowding = overlaps[kept][:, kept].tril(-1).amax(1)
            softened = quality[kept] * torch.exp(-(crowding**2) / scoring.softness)
            scores = (scoring.slope * (softened / (1 - softened)).log() + scoring.offset).sigmoid()
            scores = torch.where(quality[kept] > LEAST_QUALITY, scores, -1)
            merged = votes @ boxes / votes.sum(1, keepdim=True)
            found.append((merged, scores, torch.full_like(kept, class_id)))
        boxes, scores, class_ids = map(torch.cat, zip(*found, strict=True))
        assert self.options.min_score is not None
        best, order = scores.sort(descending=True)
        order = order[where(best >= self.options.min_score)][: self.options.max_detections]
        return boxes[order], scores[order], class_ids[order]


class _Resize(torch.autograd.Function):
    """Antialiased bilinear resizing, as Pillow's. ONNX has it, but PyTorch does not export it."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, sizes: Tensor) -> Tensor:
        return functional.interpolate(image, sizes[2:].tolist(), mode="bilinear", antialias=True)

    @staticmethod
    def symbolic(graph: Any, image: Any, sizes: Any) -> Any:
        absent = graph.op("prim::Constant").setType(torch._C.OptionalType.ofTensor())
        how = {"mode_s": "linear", "antialias_i": 1, "exclude_outside_i": 1}
        resized = graph.op("Resize", image, absent, absent, sizes, **how)
        return resized.setType(image.type().with_sizes([1, 3, None, None]))


def _trunc(graph: Any, values: Any) -> Any:
    whole = graph.op("Cast", values, to_i=onnx.TensorProto.INT64)
    return graph.op("Cast", whole, to_i=onnx.TensorProto.FLOAT)


def _max(features: Tensor, cells: Tensor, n: int) -> Tensor:
    pooled: Tensor = roi_pool(features, torch.cat([cells[:, :1] * 0, cells], 1), (n, n))
    return pooled


def _mean(features: Tensor, cells: Tensor, n: int) -> Tensor:
    """ONNX has no average over a box's bins, so weigh the rows and the columns of each."""

    def weights(start: Tensor, end: Tensor, length: int) -> Tensor:
        edges = (torch.arange(n + 1) * ((end - start + 1).clamp(min=1) / n)[:, None])[:, :, None]
        places = torch.arange(length) - start[:, None, None]
        inside = ((places >= edges[:, :-1].floor()) & (places < edges[:, 1:].ceil())).float()
        return inside / inside.sum(2, keepdim=True).clamp(min=1)

    rows = weights(cells[:, 1], cells[:, 3], features.shape[2])
    columns = weights(cells[:, 0], cells[:, 2], features.shape[3])
    return rows[:, None] @ features @ columns.transpose(1, 2)[:, None]
