"""Scoring a run as it goes, on photos that it does not learn from."""

import logging
from importlib.util import find_spec
from statistics import fmean

import torch

from models.backends.torch import TorchBackend
from models.checkpoint import Checkpoint
from models.datasets import Dataset
from models.detector import Detector
from models.evaluation import evaluate
from models.hardware import usable_cores
from models.training.history import Row
from models.training.options import TrainingOptions
from models.training.state import Progress

log = logging.getLogger(__name__)

# Between two scorings lie this share of the budget, and this many crops for each photo scored.
SHARE_APART, CROPS_APART = 0.1, 10
# A class that loses less AP than this has not clearly got worse.
NOTABLE_LOSS = 1.0


class Validator:
    def __init__(self, dataset: Dataset, options: TrainingOptions, device: torch.device) -> None:
        self._dataset, self._options, self._device = dataset, options, device
        self._metric = "coco" if find_spec("pycocotools") else "voc"
        if self._metric == "voc":
            log.warning("pycocotools is not installed, so validation gives VOC's AP, at IoU 0.5")

    def is_due(self, progress: Progress, spent: float) -> bool:
        """Time decides nothing here, so that a run of fixed steps always keeps the same weights."""
        last = progress.scores[-1] if progress.scores else {"step": -1, "crops": 0, "spent": 0}
        if last["step"] == progress.steps:
            return False
        if progress.steps == 0:
            return self._options.start is not None
        paid = progress.crops - last["crops"] >= CROPS_APART * len(self._dataset.photos)
        return spent == 1 or (paid and spent - last["spent"] >= SHARE_APART - 1e-9)

    def score(self, checkpoint: Checkpoint) -> Row:
        """Return the mean AP, each class's, and the threshold that suits these weights."""
        threads, device = torch.get_num_threads(), str(self._device)
        try:
            backend = TorchBackend("", checkpoint, device, usable_cores(), self._options.detr)
            detector = Detector("", backend.spec, backend, device, backend.runtime)
            report = evaluate(detector, self._dataset, self._metric)
        finally:
            torch.set_num_threads(threads)
        classes = {f"AP {name}": each["AP"] or 0 for name, each in report.classes.items()}
        threshold = report.fitted_threshold or checkpoint.spec.threshold
        if self._options.val_by_teacher:
            # Hard objects are ignored there, so a threshold that loses them seems to cost nothing.
            threshold = min(threshold, checkpoint.spec.threshold)
        return {"AP": fmean(classes.values()), **classes, "threshold": threshold}


def report_outcome(progress: Progress) -> None:
    """Say which weights were kept, and whether they are worse than the ones the run began with."""
    if (best := progress.best) is None:
        return
    log.info(
        "Kept the weights of step %d: validation AP %.1f, threshold %g",
        *(best[name] for name in ("step", "AP", "threshold")),
    )
    if (first := progress.scores[0])["step"] > 0:
        return
    losses = {name: first[name] - best[name] for name in best if name.startswith("AP")}
    if worse := [n for n, loss in losses.items() if loss > (0 if n == "AP" else NOTABLE_LOSS)]:
        log.warning(
            "The fine-tune ended worse than it began: %s. Try more or better labels, a longer "
            "budget or a lower --rate.",
            ", ".join(f"{name} fell from {first[name]:.1f} to {best[name]:.1f}" for name in worse),
        )
