"""A detector's accuracy on labelled photos, measured through the code that serves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

from tqdm import tqdm

from models.backends import Backend, Frame, Prediction
from models.datasets import Dataset
from models.datasets.fingerprints import count_known
from models.detections import SearchOptions
from models.detector import Detector
from models.errors import DatasetError
from models.evaluation.metrics import Ranking, coco_scores, voc_scores
from models.extras import needing_torch
from models.spec import DEFAULT_SIZE

METRICS = {"coco": coco_scores, "voc": voc_scores}


@dataclass(frozen=True)
class Report:
    """Figures are percentages. Precision and recall are at IoU 0.5 and the model's `threshold`."""

    photos: int
    classes: dict[str, dict[str, float | None]]
    threshold: float
    best_f1_threshold: float | None
    empty_photos: int
    boxes_on_empty_photos: int
    photos_trained_on: int

    @property
    def fitted_threshold(self) -> float | None:
        """The threshold to store: the best for F1, rounded down to keep the box that set it."""
        best = self.best_f1_threshold
        return None if best is None else math.floor(round(100 * best, 6)) / 100

    def __str__(self) -> str:
        columns, width = next(iter(self.classes.values())), max(10, *map(len, self.classes))
        lines = [" " * width + "".join(f"{column:>10}" for column in columns)]
        for name, figures in self.classes.items():
            cells = ("-" if each is None else f"{each:.1f}" for each in figures.values())
            lines.append(name.ljust(width) + "".join(f"{cell:>10}" for cell in cells))
        best = "" if self.best_f1_threshold is None else f"; F1 is best at {self.best_f1_threshold}"
        lines.append(
            f"{self.photos} photos. Threshold {self.threshold:g}{best}. "
            f"{self.boxes_on_empty_photos} boxes on the {self.empty_photos} photos with no object."
        )
        if self.photos_trained_on:
            lines.append(
                f"The model was trained on {self.photos_trained_on} of these photos, so it will do "
                "worse on new ones than these figures say."
            )
        return "\n".join(lines)


def evaluate(
    detector: Detector,
    dataset: Dataset,
    metric: str = "coco",
    size: int = DEFAULT_SIZE,
    tile: bool = False,
) -> Report:
    """Score those of the detector's classes that the data has boxes of."""
    if metric == "coco":
        with needing_torch("COCO's AP, unlike --metric voc,"):
            import_module("pycocotools")
    counts = dataset.counts()
    if not (classes := [name for name in detector.classes if counts.get(name)]):
        raise DatasetError(f"the data has no box of {' or '.join(detector.classes)}")
    photos = dataset.with_classes(classes).photos
    options, results = SearchOptions(0, classes, size=size, tile=tile), []
    for photo in tqdm(photos, unit="photo", leave=False, disable=None):
        results.append((photo, detector.search(photo.read(options.long_side), options)))
    scores = METRICS[metric](results, classes)
    empty = [found for photo, found in results if not len(photo.boxes)]
    return Report(
        photos=len(photos),
        classes={name: ap | ranks.at(detector.threshold) for name, (ap, ranks) in scores.items()},
        threshold=detector.threshold,
        best_f1_threshold=Ranking.joined([r for _, r in scores.values()]).best_f1_threshold(),
        empty_photos=len(empty),
        boxes_on_empty_photos=sum(d.score >= detector.threshold for found in empty for d in found),
        photos_trained_on=count_known(photos, detector.spec.training.get("fingerprints", "")),
    )


def without_head(detector: Detector) -> Detector:
    """Return a detector that answers with its proposals, to show what the head adds."""
    return replace(detector, backend=_ProposalsAlone(detector.backend))


@dataclass(frozen=True)
class _ProposalsAlone:
    backend: Backend
    max_batch = streams = 1

    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        return [p._replace(boxes=p.proposals, logits=p.priors) for p in self.backend(frames)]
