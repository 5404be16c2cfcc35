"""A detector's accuracy on labelled photos, measured through the code that serves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tqdm import tqdm

from models.backends import Backend, Frame, Prediction
from models.datasets import Dataset
from models.detections import SearchOptions
from models.detector import Detector
from models.evaluation.metrics import Ranking, coco_scores, voc_scores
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

    def __str__(self) -> str:
        columns = next(iter(self.classes.values()))
        lines = [" " * 10 + "".join(f"{column:>10}" for column in columns)]
        for name, figures in self.classes.items():
            cells = ("-" if each is None else f"{each:.1f}" for each in figures.values())
            lines.append(f"{name:<10}" + "".join(f"{cell:>10}" for cell in cells))
        lines.append(
            f"{self.photos} photos. Threshold {self.threshold:g}; F1 is best at "
            f"{self.best_f1_threshold}. {self.boxes_on_empty_photos} boxes on the "
            f"{self.empty_photos} photos with neither class."
        )
        return "\n".join(lines)


def evaluate(
    detector: Detector,
    dataset: Dataset,
    metric: str = "coco",
    size: int = DEFAULT_SIZE,
    tile: bool = False,
) -> Report:
    photos = dataset.with_classes(detector.classes).photos
    query, results = SearchOptions(min_score=0, size=size, tile=tile), []
    for photo in tqdm(photos, unit="photo", leave=False, disable=None):
        results.append((photo, detector.search(photo.read(query.long_side), query)))
    scores = METRICS[metric](results, detector.classes)
    empty = [found for photo, found in results if not len(photo.boxes)]
    return Report(
        photos=len(photos),
        classes={name: ap | ranks.at(detector.threshold) for name, (ap, ranks) in scores.items()},
        threshold=detector.threshold,
        best_f1_threshold=Ranking.joined([r for _, r in scores.values()]).best_f1_threshold(),
        empty_photos=len(empty),
        boxes_on_empty_photos=sum(d.score >= detector.threshold for found in empty for d in found),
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
