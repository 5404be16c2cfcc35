"""The export in OpenVINO, with our own RoI kernel between its graphs. It needs no PyTorch.

`models.export.graphs` says what goes in and out of each graph.
"""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from pathlib import Path

import numpy as np

from models import geometry
from models.backends.base import Frame, LoadedBackend, Pooled, Prediction
from models.backends.compiled import Graph, ImageGraph
from models.backends.reductions import reduce_bins
from models.boxes import Floats, nms
from models.checkpoint import Checkpoint, Export
from models.extras import needing_torch
from models.geometry import CANDIDATES_PER_PROPOSAL, LEAST_CANDIDATES, OVERLAP, SIDES, Regions
from models.spec import SCALES, STRIDES
from pooling.arrays import pool_boxes

# OpenVINO keeps kernels for each number of proposals that it meets, so that is rounded up to this.
ROWS_STEP = 8

# (K, 4) boxes, (K, C) logits, and whether each was scored.
Proposals = Sequence[geometry.Array]

_cell_grid = lru_cache(8)(partial(geometry.cell_grid, np))


class OpenVinoBackend(LoadedBackend):
    runtime = "openvino"

    def __init__(
        self, name: str, checkpoint: Checkpoint, device: str, threads: int, trunk_files: Path | None
    ) -> None:
        self.name, self.spec = name, checkpoint.spec
        self.device = "cpu" if device.lower() == "cpu" else device.upper()
        export = checkpoint.current_export() or _export(name, checkpoint, trunk_files)
        self._head = Graph(export, "head", threads)
        if has_queries := "advise.xml" in export.files:
            self._choose, self._advise = Graph(export, "propose", 1), Graph(export, "advise", 1)
        # bf16 loses nothing beside int8, unless the trunk gives coordinates, as queries hold.
        coarse = bool(checkpoint.ranges) and not has_queries
        self._features = ImageGraph(export, "features", device.upper(), threads, coarse)
        self.streams = self._features.streams
        self._grids = [(n, n) for n in self.spec.config.levels]

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        """Run frames one by one: a CPU gains nothing from a batch."""
        return [self._predict(frame) for frame in frames]

    def _predict(self, frame: Frame) -> Prediction:
        with self._features.run(frame.pixels[None]) as (dense, *rest):
            maps, queries = rest[: len(STRIDES)], rest[len(STRIDES) :]
            proposals = self._propose(frame, dense[0], maps, queries)
            count = len(proposals[0])
            rows = np.arange(count + -count % ROWS_STEP).clip(max=count - 1)
            filled = [each[rows] for each in proposals]
            regions = geometry.locate_regions(np, filled[0])
            bins = self._pool(maps, regions)
            boxes, logits = self._refine(bins, filled, regions, queries) if count else filled[:2]
            # The next frame overwrites these maps.
            kept = [each[0].copy() for each in maps if frame.keep_pooled]
        corners, choice = regions
        pooled = Pooled(corners[:count], choice[:count], bins[:count], kept) if kept else None
        return Prediction(boxes[:count], logits[:count], proposals[0], proposals[1], pooled)

    def _propose(
        self, frame: Frame, dense: Floats, maps: Sequence[Floats], queries: Sequence[Floats]
    ) -> Proposals:
        boxes, logits = select(dense, _cell_grid(tuple(each.shape[1:3] for each in maps)), frame)
        if queries:
            bounds = np.array([*frame.size_wh, *frame.quota], np.float32)
            boxes, logits = self._choose(*queries, boxes, logits, bounds)
        unscored = np.zeros((len(frame.boxes), logits.shape[1]), np.float32)
        boxes = np.concatenate([boxes, frame.boxes])
        return boxes, np.concatenate([logits, unscored]), np.arange(len(boxes)) < len(logits)

    def _pool(self, maps: Sequence[Floats], regions: Regions) -> Floats:
        corners, choice = regions
        rois = np.concatenate([np.zeros_like(corners[:, :1]), corners], 1)
        pool = partial(pool_boxes, rois=rois, choice=choice, scales=SCALES, grids=self._grids)
        bins: Floats = reduce_bins(self.spec.config.pooling, maps, pool, partial(pool, mean=True))
        return bins

    def _refine(
        self, bins: Floats, proposals: Proposals, regions: Regions, queries: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        hints, reach = geometry.describe(np, proposals, regions), None
        if queries:
            advice, reach = self._advise(*queries, proposals[0])
            hints = np.concatenate([hints, advice], 1)
        (outputs,) = self._head(bins, hints)
        return geometry.correct(np, proposals, outputs, self.spec.scoring.trust, reach)


def select(dense: Floats, cells: Floats, frame: Frame) -> tuple[Floats, Floats]:
    """Return the boxes and logits that `network.proposer.select` keeps of (A, C + 4) outputs."""
    logits, sides = dense[:, : -len(SIDES)], dense[:, -len(SIDES) :]
    best, (most, least_logit) = reduce(np.maximum, logits.T), frame.quota
    (likely,) = (best > least_logit).nonzero()
    candidates = max(CANDIDATES_PER_PROPOSAL * most, LEAST_CANDIDATES)
    chosen = likely[(-best[likely]).argsort(kind="stable")[:candidates]]
    boxes = geometry.cell_boxes(np, sides[chosen], cells[chosen])
    boxes = boxes.clip(0, np.array(frame.size_wh * 2, np.float32))
    kept = nms(boxes, best[chosen], OVERLAP, most)
    return boxes[kept], logits[chosen[kept]]


def _export(name: str, checkpoint: Checkpoint, trunk_files: Path | None) -> Export:
    with needing_torch(f"{name}, which holds no current export,"):
        from models.export import cached_export

        return cached_export(checkpoint, trunk_files)
