"""What the network saw on its way to each detection."""

from dataclasses import dataclass, replace

from torch import Tensor

from models.detections import Box, Detection, SearchOptions
from models.detector import Detector
from models.engine import Frame
from models.network.head import pooled_regions, strides_of
from models.pictures.decoding import Picture
from models.postprocess import as_score, rank
from pooling.geometry import snap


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


def explain(detector: Detector, picture: Picture, query: SearchOptions) -> Explanation:
    """Search the whole picture as `Detector.search` does, and keep the values on the way."""
    views = detector.views(picture, replace(query, tile=False))
    if not views:
        return Explanation([], [])
    (view,) = views
    (found,) = detector.engine([Frame(view.render(picture), view.size_wh, keep_pooled=True)])
    assert found.pooled is not None
    regions = pooled_regions(found.proposals.boxes)
    strides = strides_of(regions)
    cells = (snap(regions / strides) + regions.new_tensor([0, 0, 1, 1])) * strides
    covered = _boxes(view.to_picture(cells, clip=False))
    proposals = _boxes(view.to_picture(found.proposals.boxes))
    priors = as_score(found.proposals.logits.amax(1).sigmoid().double()).tolist()

    min_score = detector.threshold if query.min_score is None else query.min_score
    steps = [
        Step(
            each,
            proposals[i],
            priors[i],
            covered[i],
            int(strides[i]),
            _grids(found.pooled[i], detector),
        )
        for i, each in rank(views, [found.refined], picture.size_wh, query, min_score)
    ]
    return Explanation(proposals, steps)


def _boxes(corners: Tensor) -> list[Box]:
    return [Box(*box) for box in corners.double().round(decimals=1).tolist()]


def _grids(pooled: Tensor, detector: Detector) -> list[list[list[float]]]:
    channels, levels = detector.config.channels, detector.config.levels
    grids = pooled.double().split([channels * n * n for n in levels])
    return [
        grid.view(channels, n, n).mean(0).round(decimals=3).tolist()
        for grid, n in zip(grids, levels, strict=True)
    ]
