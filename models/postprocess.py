"""From the predictions for every view to one ranked list of detections.

Shapes: K boxes over all views, D of them kept, C classes.
"""

from collections.abc import Sequence

import numpy as np

from models.backends import Prediction, Quota
from models.boxes import Floats, Integers, nms
from models.detections import DEFAULT_DETECTIONS, Detections, SearchOptions
from models.pictures.views import View
from models.spec import ModelSpec, Scoring

LEAST_QUALITY = 0.005
# Rounding to a tenth of a pixel must leave a box an area.
LEAST_SIDE = 0.2
# An object draws up to about this many proposals.
PROPOSALS_PER_OBJECT = 3
# A weak proposal has no part in a detection above this quality.
WEAK_CEILING = 0.3
# An exhaustive search takes proposals this far under the logit that it asks for, down to a floor.
MARGIN, FLOOR, UNLIMITED = 0.5, -4.5, 10**6


def choose_quota(scoring: Scoring, options: SearchOptions) -> Quota:
    if options.proposals is not None:
        return Quota(most=0)
    asked = (_logit(np.array(options.min_score or 0)) - scoring.offset) / scoring.slope
    usual = Quota().least_logit
    if options.exhaustive:
        return Quota(UNLIMITED, min(usual, max(float(asked) - MARGIN, FLOOR)))
    least = max(usual, scoring.weak) if sigmoid(asked) > WEAK_CEILING else usual
    return Quota(_most_proposals(options), least)


def merge_views(
    views: Sequence[View],
    predictions: Sequence[Prediction],
    picture_wh: tuple[int, int],
    spec: ModelSpec,
    options: SearchOptions,
) -> tuple[Detections, Integers]:
    """Return the detections, and the index of the proposal that each came from."""
    assert options.min_score is not None
    assert options.labels is not None
    parts: list[tuple[Floats, Floats, Floats]]
    parts = [(np.empty((0, 4)), np.empty((0, len(spec.classes))), np.empty(0))]
    for view, (boxes, logits, _, priors, _) in zip(views, predictions, strict=True):
        placed = view.to_picture(boxes)
        has_area = (placed[:, 2:] - placed[:, :2] > LEAST_SIDE).all(1)
        trusted = has_area & view.trusts(boxes, picture_wh)
        highest = np.where(priors.max(1) > spec.scoring.weak, 1, WEAK_CEILING)
        parts.append((placed, sigmoid(logits), np.where(trusted, highest, 0)))
    boxes, qualities, ceiling = map(np.concatenate, zip(*parts, strict=True))
    qualities = np.minimum(qualities, ceiling[:, None])

    # Merging only lowers a score, so a box that starts under `min_score` is merely a vote.
    wanted = (as_score(qualities, spec.scoring) >= options.min_score) & (qualities > LEAST_QUALITY)
    wanted &= [name in options.labels for name in spec.classes]
    found = []
    # An empty picture passes through too, so that a warm-up on one compiles the loops.
    for class_id in np.flatnonzero(wanted.any(0)).tolist() or [0]:
        quality, sources = qualities[:, class_id], np.flatnonzero(wanted[:, class_id])
        kept = sources[nms(boxes[sources], quality[sources], spec.scoring.same)]
        merged = _merge(boxes, quality, ceiling, kept, spec.scoring)
        found.append((kept, *merged, np.full(len(kept), class_id)))
    sources, xyxy, softened, class_ids = map(np.concatenate, zip(*found, strict=True))
    scores = as_score(softened, spec.scoring)

    order = np.argsort(-scores, kind="stable")[: (scores >= options.min_score).sum()]
    warnings = () if options.exhaustive else _cuts(len(order), predictions, spec.scoring, options)
    order = order if options.exhaustive else order[: options.max_detections]
    fields = xyxy[order].round(1), scores[order], class_ids[order]
    return Detections(*fields, spec.classes, warnings), sources[order]


def as_score(quality: Floats, scoring: Scoring) -> Floats:
    return sigmoid(scoring.slope * _logit(quality) + scoring.offset).round(4)


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits.astype(float) / 2)


def _logit(shares: Floats) -> Floats:
    return 2 * np.arctanh(np.clip(2 * shares - 1, -1 + 1e-12, 1 - 1e-12))


def _most_proposals(options: SearchOptions) -> int:
    most = PROPOSALS_PER_OBJECT * max(options.max_detections, DEFAULT_DETECTIONS)
    return min(most, UNLIMITED) if options.proposals is None else 0


def _merge(
    boxes: Floats, quality: Floats, ceiling: Floats, kept: Integers, scoring: Scoring
) -> tuple[Floats, Floats]:
    """Return the (D, 4) boxes and (D,) qualities of the `kept` ones, which come best first.

    A box that partly overlaps a better one loses quality (Bodla et al. 2017).
    """
    from models.suppression import vote  # Numba is slow to import.

    merged, crowding = np.zeros((len(kept), 4)), np.zeros(len(kept))
    vote(boxes.T.copy(), quality.copy(), ceiling, kept, scoring.same, merged, crowding)
    return merged, quality[kept] * np.exp(crowding * crowding / -scoring.softness)


def _cuts(
    count: int, predictions: Sequence[Prediction], scoring: Scoring, options: SearchOptions
) -> tuple[str, ...]:
    """Say so if a cap has cut off what would have been reported."""
    if count > options.max_detections:
        given = options.max_detections
        return (f"Only the best {given} of {count} objects are given; raise max_detections.",)
    most = _most_proposals(options)
    weakest = [each.priors.max(1).min() for each in predictions if 0 < most <= len(each.priors)]
    if weakest and as_score(sigmoid(np.array(weakest)), scoring).max() >= options.min_score:
        return (f"The search stopped at {most} proposals; raise max_detections for more objects.",)
    return ()
