"""What the network saw on its way to each detection."""

from dataclasses import dataclass, replace

import numpy as np

from models.boxes import Floats
from models.detections import Box, Detection, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.pictures.decoding import Picture
from models.postprocess import as_score, merge_views, sigmoid
from models.spec import STRIDES


@dataclass(frozen=True)
class Step:
    """A detection, its proposal, the cells pooled for it, and each grid's mean over channels."""

    detection: Detection
    proposal: Box
    proposal_score: float
    region: Box
    stride: int
    grids: list[list[list[float]]]


@dataclass(frozen=True)
class Explanation:
    proposals: list[Box]
    steps: list[Step]


def explain(detector: Detector, picture: Picture, options: SearchOptions) -> Explanation:
    """Search the whole picture as `Detector.search` does, and keep the values on the way."""
    options, spec = detector.resolve(replace(options, tile=False)), detector.spec
    if not (views := detector.views(picture, options)):
        return Explanation([], [])
    (view,), (prediction,) = views, detector.predict(picture, views, options, keep_pooled=True)
    if prediction.pooled is None:
        raise InputError(f"{detector.name} pools no boxes, so there is nothing to explain.")
    regions, choice, bins = prediction.pooled
    strides = np.array(STRIDES)[choice, None]
    cells = np.trunc(regions / strides + np.copysign(0.5, regions)) + np.array([0, 0, 1, 1])
    covered = _boxes(view.to_picture(cells * strides, clip=False))
    proposals = _boxes(view.to_picture(prediction.proposals))
    priors = as_score(sigmoid(prediction.priors.max(1)), spec.scoring).tolist()

    detections, sources = merge_views(views, [prediction], picture.size_wh, spec, options)
    steps = [
        Step(
            each,
            proposals[i],
            priors[i],
            covered[i],
            STRIDES[choice[i]],
            _grids(bins[i], spec.config.levels),
        )
        for i, each in zip(sources, detections, strict=True)
    ]
    return Explanation(proposals, steps)


def _boxes(corners: Floats) -> list[Box]:
    return [Box(*box) for box in corners.round(1).tolist()]


def _grids(bins: Floats, levels: tuple[int, ...]) -> list[list[list[float]]]:
    means = bins.mean(1, dtype=float).round(3)
    grids = np.split(means, np.cumsum([n * n for n in levels[:-1]], dtype=int))
    return [grid.reshape(n, n).tolist() for grid, n in zip(grids, levels, strict=True)]
