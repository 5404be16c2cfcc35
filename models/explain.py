"""What the head read for each detection, and what other reductions would have made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.backends import Pooled
from models.backends.reductions import reduce_bins
from models.boxes import Floats, Integers
from models.detections import Box, Detections, SearchOptions
from models.detector import Detector
from models.pictures.decoding import Picture
from models.pictures.views import View
from models.postprocess import merge_views
from models.spec import STRIDES

REDUCTIONS = ("max", "avg", "mixed", "lp", "stochastic")
# Strengths are whole numbers, of which a region's strongest cell has this many.
STRONGEST = 100


@dataclass(frozen=True)
class Grid:
    """A level of the pyramid: the cells [start, end) of its bins, and each reduction's values."""

    rows: list[list[int]]
    columns: list[list[int]]
    reduced: dict[str, list[list[int]]]


@dataclass(frozen=True)
class Reading:
    """The `cells` of one `channel` that lie under a `region` of the picture, and their pyramid."""

    region: Box
    channel: int
    cells: list[list[int]]
    grids: list[Grid]


class _Patch(NamedTuple):
    """The (H, W) cells under a proposal. Its `corners`, in those cells, may lie off the map."""

    region: Box
    channel: int
    cells: Floats
    corners: Integers


def explain(
    detector: Detector, picture: Picture, options: SearchOptions
) -> tuple[Detections, Iterator[Reading]]:
    """Search as `Detector.search` does, and return a reading for each detection too.

    They are worked out as they are taken, so the search can be timed without them. A model that
    pools no boxes has none.
    """
    options = detector.resolve(options)
    views = detector.views(picture, options)
    predictions, patches = [], []
    for view, prediction in zip(
        views, detector.predict(picture, views, options, keep_pooled=True), strict=True
    ):
        patches += _patches(view, prediction.pooled) if prediction.pooled else []
        predictions.append(prediction._replace(pooled=None))  # Many tiles' maps would add up.
    detections, sources = merge_views(views, predictions, picture.size_wh, detector.spec, options)
    levels = detector.spec.config.levels
    return detections, (_read(patches[i], levels) for i in sources if patches)


def _patches(view: View, pooled: Pooled) -> list[_Patch]:
    """Cut out each proposal's cells, in the channel that sets its middle off most from the rest."""
    patches = []
    for region, choice in zip(pooled.regions, pooled.choice, strict=True):
        features, stride = pooled.maps[choice], STRIDES[choice]
        corners = np.trunc(region / stride + np.copysign(0.5, region)).astype(int)
        corners[2:] = np.maximum(corners[2:], corners[:2]) + 1
        last = np.array(features.shape[1::-1]) - 1
        (x1, y1), (x2, y2) = corners[:2].clip(0, last), corners[2:].clip(1, last + 1)
        cells = features[y1:y2, x1:x2]
        middle = cells[tuple(slice(side // 4, side - side // 4) for side in cells.shape[:2])]
        channel = int((middle.mean((0, 1)) - cells.mean((0, 1))).argmax())
        covered = view.to_picture(stride * np.array([x1, y1, x2, y2]), clip=False).round(1)
        own = cells[..., channel].astype(float)
        patches.append(_Patch(Box(*covered.tolist()), channel, own, corners - [x1, y1, x1, y1]))
    return patches


def _read(patch: _Patch, levels: Sequence[int]) -> Reading:
    cells = STRONGEST * patch.cells / (patch.cells.max() or 1)
    grids = [_grid(cells, patch.corners, side) for side in levels]
    return Reading(patch.region, patch.channel, _whole(cells), grids)


def _grid(cells: Floats, corners: Integers, side: int) -> Grid:
    (x1, y1, x2, y2), (height, width) = corners.tolist(), cells.shape
    rows, columns = _spans(y1, y2, side, height), _spans(x1, x2, side, width)
    inside = _members(rows, height)[:, None, :, None] * _members(columns, width)[:, None]

    def largest(maps: Sequence[Floats]) -> Floats:
        return (inside * maps[0]).max((2, 3))

    def mean(maps: Sequence[Floats]) -> Floats:
        return (inside * maps[0]).sum((2, 3)) / inside.sum((2, 3)).clip(min=1)

    reduced = {name: _whole(reduce_bins(name, [cells], largest, mean)) for name in REDUCTIONS}
    return Grid(rows.tolist(), columns.tolist(), reduced)


def _spans(start: int, end: int, bins: int, length: int) -> Integers:
    """Cut an axis into (bins, 2) starts and ends, in the fp32 arithmetic of `pooling.geometry`."""
    edges = np.arange(bins + 1, dtype=np.float32) * (np.float32(end - start) / np.float32(bins))
    spans = np.stack([np.floor(edges[:-1]), np.ceil(edges[1:])], 1).astype(int)
    return (spans + start).clip(0, length)


def _members(spans: Integers, length: int) -> Floats:
    places = np.arange(length)
    return ((spans[:, :1] <= places) & (places < spans[:, 1:])).astype(float)


def _whole(values: Floats) -> list[list[int]]:
    return values.round().astype(int).tolist()
