"""Detections scored against the truth: COCO's rule through pycocotools, and VOC 2007's."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.boxes import iou
from models.datasets import Photo
from models.detections import Detection

Results = Sequence[tuple[Photo, Sequence[Detection]]]


@dataclass(frozen=True)
class Ranking:
    """Detections by falling score, which were right at IoU 0.5, and the count of objects."""

    scores: NDArray[np.float64]
    hits: NDArray[np.bool_]
    objects: int

    @classmethod
    def of(cls, scores: Sequence[float], hits: Sequence[bool], objects: int) -> "Ranking":
        order = np.argsort(np.negative(scores), kind="stable")
        return cls(np.array(scores, float)[order], np.array(hits, bool)[order], objects)

    @classmethod
    def joined(cls, parts: Sequence["Ranking"]) -> "Ranking":
        scores = [score for part in parts for score in part.scores]
        hits = [hit for part in parts for hit in part.hits]
        return cls.of(scores, hits, sum(part.objects for part in parts))

    def at(self, threshold: float) -> dict[str, float]:
        kept = self.hits[self.scores >= threshold]
        right = int(kept.sum())
        return {"precision": 100 * right / max(len(kept), 1), "recall": 100 * right / self.objects}

    def best_f1_threshold(self) -> float | None:
        f1 = self.hits.cumsum() / (np.arange(1, len(self.hits) + 1) + self.objects)
        return float(self.scores[f1.argmax()]) if self.hits.any() else None

    def eleven_point_ap(self) -> float:
        right = self.hits.cumsum()
        precision = right / np.arange(1, len(right) + 1)
        reached = [precision[10 * right >= tenth * self.objects] for tenth in range(11)]
        return 100 * float(np.mean([each.max(initial=0) for each in reached]))


Scores = dict[str, tuple[dict[str, float | None], Ranking]]


def coco_scores(results: Results, classes: Sequence[str]) -> Scores:
    """Return the AP figures and the ranking of each class that has objects. Sizes are by box."""
    from pycocotools.cocoeval import COCOeval

    truth: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for image, (photo, detections) in enumerate(results):
        for box, label, crowd in zip(photo.boxes, photo.labels, photo.ignored, strict=True):
            truth.append(_annotation(image, int(label), box.tolist(), iscrowd=int(crowd)))
        for each in detections:
            found.append(_annotation(image, classes.index(each.label), each.box, score=each.score))
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(
            *(_index(each, len(results), len(classes)) for each in (truth, found)), "bbox"
        )
        scorer.evaluate()
        scorer.accumulate()

    scores: Scores = {}
    for label, name in enumerate(classes):
        precision = scorer.eval["precision"][:, :, label, :, -1]  # IoU, recall, size
        cuts = {"AP": precision[..., 0], "AP50": precision[0, :, 0], "AP75": precision[5, :, 0]}
        cuts |= {size: precision[..., i] for i, size in enumerate(["small", "medium", "large"], 1)}
        figures = {
            k: 100 * float(cut.mean()) if cut.min() >= 0 else None for k, cut in cuts.items()
        }
        if figures["AP"] is not None:
            scores[name] = figures, _coco_ranking(scorer, label)
    return scores


def voc_scores(results: Results, classes: Sequence[str]) -> Scores:
    """The same by VOC 2007's rule: 11-point AP at IoU 0.5, with difficult objects not counted."""
    scores: Scores = {}
    for label, name in enumerate(classes):
        own = [(photo, [each for each in found if each.label == name]) for photo, found in results]
        ranking = Ranking.joined([_voc_ranking(photo, found, label) for photo, found in own])
        if ranking.objects:
            scores[name] = {"AP": ranking.eleven_point_ap()}, ranking
    return scores


def _annotation(image: int, label: int, box: Sequence[float], **more: float) -> dict[str, Any]:
    x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    shape = {"bbox": [x, y, width, height], "area": width * height}
    return {"image_id": image, "category_id": label, **shape, **more}


def _index(annotations: list[dict[str, Any]], images: int, classes: int) -> Any:
    from pycocotools.coco import COCO

    index = COCO()
    index.dataset = {
        "images": [{"id": i} for i in range(images)],
        "categories": [{"id": i} for i in range(classes)],
        "annotations": [each | {"id": i} for i, each in enumerate(annotations, 1)],
    }
    index.createIndex()
    return index


def _coco_ranking(scorer: Any, label: int) -> Ranking:
    parts = []
    for each in filter(None, scorer.evalImgs):
        if each["category_id"] == label and each["aRng"] == scorer.params.areaRng[0]:
            counted = ~each["dtIgnore"][0].astype(bool)
            scores, hits = np.array(each["dtScores"])[counted], each["dtMatches"][0][counted] > 0
            parts.append(Ranking.of(scores, hits, int((each["gtIgnore"] == 0).sum())))
    return Ranking.joined(parts)


def _voc_ranking(photo: Photo, detections: Sequence[Detection], label: int) -> Ranking:
    own = photo.labels == label
    boxes, difficult = photo.boxes[own], photo.ignored[own]
    scores, hits, taken = [], [], set()
    for each in sorted(detections, key=lambda each: -each.score):
        overlaps = iou(np.array([each.box]), boxes)[0]
        match = int(overlaps.argmax()) if (overlaps >= 0.5).any() else None
        if match is None or not difficult[match]:
            scores.append(each.score)
            hits.append(match is not None and match not in taken)
            taken.add(match)
    return Ranking.of(scores, hits, int((~difficult).sum()))
