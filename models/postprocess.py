"""From the predictions for every view to one ranked list of detections.

Shapes: K boxes over all views, D of them kept, C classes.
"""

from collections.abc import Sequence

import numpy as np

from models.backends import Prediction, Quota
from models.boxes import Floats, Integers, iou, nms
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
# Rows of an overlap matrix at a time, so that a crowd's stays small.
BLOCK = 256


def choose_quota(scoring: Scoring, options: SearchOptions) -> Quota:
    if options.proposals is not None:
        return Quota(most=0)
    asked = (_logit(np.array(options.min_score or 0)) - scoring.offset) / scoring.slope
    usual = Quota().least_logit
    if options.exhaustive:
        return Quota(UNLIMITED, min(usual, max(float(asked) - MARGIN, FLOOR)))
    most = PROPOSALS_PER_OBJECT * max(options.max_detections, DEFAULT_DETECTIONS)
    least = max(usual, scoring.weak) if sigmoid(asked) > WEAK_CEILING else usual
    return Quota(min(most, UNLIMITED), least)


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
    found: list[tuple[Integers, Floats, Floats, Integers]]
    found = [(np.empty(0, int), np.empty((0, 4)), np.empty(0), np.empty(0, int))]
    for class_id in np.flatnonzero(wanted.any(0)):
        quality, sources = qualities[:, class_id], np.flatnonzero(wanted[:, class_id])
        kept = sources[nms(boxes[sources], quality[sources], spec.scoring.same)]
        merged = _merge(boxes, quality, ceiling, kept, spec.scoring)
        found.append((kept, *merged, np.full(len(kept), class_id)))
    sources, xyxy, scores, class_ids = map(np.concatenate, zip(*found, strict=True))

    order = np.argsort(-scores, kind="stable")[: (scores >= options.min_score).sum()]
    warnings = () if options.exhaustive else _cuts(len(order), predictions, spec.scoring, options)
    order = order if options.exhaustive else order[: options.max_detections]
    detections = Detections(xyxy, scores, class_ids, spec.classes, warnings)
    return detections[order], sources[order]


def as_score(quality: Floats, scoring: Scoring) -> Floats:
    return sigmoid(scoring.slope * _logit(quality) + scoring.offset).round(4)


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits.astype(float) / 2)


def _logit(shares: Floats) -> Floats:
    return 2 * np.arctanh(np.clip(2 * shares - 1, -1 + 1e-12, 1 - 1e-12))


def _merge(
    boxes: Floats, quality: Floats, ceiling: Floats, kept: Integers, scoring: Scoring
) -> tuple[Floats, Floats]:
    """Return the (D, 4) boxes and (D,) scores of the `kept` ones, which come best first.

    Boxes of one object vote on its sides (Gidaris and Komodakis 2015), and a box that partly
    overlaps a better one loses score (Bodla et al. 2017).
    """
    merged, crowding = np.empty((len(kept), 4)), np.empty(len(kept))
    for start in range(0, len(kept), BLOCK):
        rows = slice(start, start + BLOCK)
        overlap = iou(boxes[kept[rows]], boxes)
        voters = (overlap >= scoring.same) & (ceiling >= quality[kept[rows], None])
        votes = voters * (overlap * quality) ** 2
        # Not `@`, which would wake BLAS's threads to spin beside the model's.
        merged[rows] = np.einsum("dk,kc->dc", votes, boxes) / votes.sum(1, keepdims=True)
        crowding[rows] = np.tril(overlap[:, kept], start - 1).max(1)
    softened = quality[kept] * np.exp(-(crowding**2) / scoring.softness)
    return merged.round(1), as_score(softened, scoring)


def _cuts(
    count: int, predictions: Sequence[Prediction], scoring: Scoring, options: SearchOptions
) -> tuple[str, ...]:
    """Say so if a cap has cut off what would have been reported."""
    if count > options.max_detections:
        given = options.max_detections
        return (f"Only the best {given} of {count} objects are given; raise max_detections.",)
    most = choose_quota(scoring, options).most
    weakest = [each.priors.max(1).min() for each in predictions if 0 < most <= len(each.priors)]
    if weakest and as_score(sigmoid(np.array(weakest)), scoring).max() >= options.min_score:
        return (f"The search stopped at {most} proposals; raise max_detections for more objects.",)
    return ()
