"""The export in OpenVINO, with our own RoI kernel between its graphs. It needs no PyTorch.

`models.export.graphs` says what goes in and out of each graph.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from models.backends.base import Frame, LoadedBackend, Pooled, Prediction
from models.backends.compiled import Graph, ImageGraph
from models.backends.reductions import reduce_bins
from models.checkpoint import Checkpoint, Export
from models.extras import needing_torch
from models.spec import SCALES, STRIDES
from pooling.arrays import pool_boxes

# OpenVINO keeps kernels for each number of proposals that it meets, so that is rounded up to this.
ROWS_STEP = 8
INPUTS_WITHOUT_QUERIES = 4


class OpenVinoBackend(LoadedBackend):
    runtime = "openvino"

    def __init__(
        self, name: str, checkpoint: Checkpoint, device: str, threads: int, trunk_files: Path | None
    ) -> None:
        self.name, self.spec = name, checkpoint.spec
        self.device = "cpu" if device.lower() == "cpu" else device.upper()
        export = checkpoint.current_export() or _export(name, checkpoint, trunk_files)
        self._propose, self._refine = Graph(export, "propose", 1), Graph(export, "refine", threads)
        # bf16 loses nothing beside int8, unless the trunk gives coordinates, as queries hold.
        coarse = bool(checkpoint.ranges) and self._propose.inputs == INPUTS_WITHOUT_QUERIES
        self._features = ImageGraph(export, "features", device.upper(), threads, coarse)
        self.streams = self._features.streams
        self._grids = [(n, n) for n in self.spec.config.levels]

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        """Run frames one by one: a CPU gains nothing from a batch."""
        return [self._predict(frame) for frame in frames]

    def _predict(self, frame: Frame) -> Prediction:
        with self._features.run(frame.pixels[None]) as (dense, cells, *rest):
            maps, queries = rest[: len(STRIDES)], rest[len(STRIDES) :]
            bounds = np.array([*frame.size_wh, *frame.quota], np.float32)
            rows = self._propose(dense, cells, bounds, frame.boxes, *queries)
            count = len(rows[0])
            filled = np.resize(np.arange(count), count + -count % ROWS_STEP)
            *proposals, rois, choice = (each[filled] for each in rows)
            pool = partial(pool_boxes, rois=rois, choice=choice, scales=SCALES, grids=self._grids)
            bins = reduce_bins(self.spec.config.pooling, maps, pool, partial(pool, mean=True))
            refined = self._refine(bins, *proposals, *queries) if count else proposals
            # The next frame overwrites these maps.
            kept = [each[0].copy() for each in maps if frame.keep_pooled]
        pooled = Pooled(rois[:count, 1:], choice[:count], bins[:count], kept) if kept else None
        return Prediction(refined[0][:count], refined[1][:count], rows[0], rows[1], pooled)


def _export(name: str, checkpoint: Checkpoint, trunk_files: Path | None) -> Export:
    with needing_torch(f"{name}, which holds no export,"):
        from models.export import cached_export

        return cached_export(checkpoint, trunk_files)
