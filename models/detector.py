"""The one path from a picture to its detections."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from PIL import Image

from models.checkpoint import Checkpoint
from models.config import CLASSES, DEFAULT_SIZE, NetworkConfig
from models.detections import DEFAULT_DETECTIONS, Box, Detection, SearchOptions
from models.engine import Engine, Found, Frame
from models.hardware import choose_device
from models.pictures.decoding import Picture, read_picture
from models.pictures.views import View, plan_views
from models.postprocess import rank

__all__ = ["Box", "Detection", "Detector"]


@dataclass(frozen=True)
class Detector:
    """Finds cars and pedestrians. Make one with `load`; threads may share it."""

    name: str
    threshold: float
    config: NetworkConfig = field(repr=False)
    engine: Callable[[Sequence[Frame]], list[Found]] = field(repr=False)
    device: torch.device
    runtime: str

    @classmethod
    def load(
        cls,
        model: str | Path = "small",
        *,
        device: str = "auto",
        runtime: str = "auto",
        threads: int = 0,
        detr: str | Path | None = None,
    ) -> "Detector":
        """Load a preset or a checkpoint.

        Args:
            model: a preset's name or a checkpoint's path.
            device: "cpu", "cuda" and so on; a GPU when there is one by default.
            runtime: "openvino" or "torch"; OpenVINO on a CPU that has it by default.
            threads: OpenVINO's threads; by default the cores that this process may use.
            detr: for `large`, a folder with DETR's files; by default they come from the hub.
        """
        checkpoint = Checkpoint.load(model)
        folder = Path(detr) if detr else None
        engine = Engine(checkpoint, choose_device(device), runtime, threads, folder)
        about = Path(model).stem, checkpoint.threshold, checkpoint.network.config
        return cls(*about, engine, engine.device, engine.runtime)

    def __call__(
        self,
        image: str | Path | bytes | Image.Image,
        *,
        min_score: float | None = None,
        labels: str | Collection[str] = CLASSES,
        max_detections: int = DEFAULT_DETECTIONS,
        size: int = DEFAULT_SIZE,
        tile: bool = False,
        proposals: Sequence[Sequence[float]] | None = None,
    ) -> list[Detection]:
        """Return an image's detections by falling score, in pixels of the upright image.

        Args:
            image: a path, a file's bytes or a Pillow image.
            min_score: from 0 to 1; the model's `threshold` by default.
            labels: "car", "pedestrian" or both.
            max_detections: how many to return at most.
            size: the long side that the network sees, enlarging or reducing.
            tile: also search overlapping tiles, for small objects in a large frame.
            proposals: x1, y1, x2, y2 boxes to score and refine in place of the model's own.

        Raises:
            InputError: the image or an option cannot be used.
        """
        labels = [labels] if isinstance(labels, str) else labels
        query = SearchOptions(min_score, labels, max_detections, size, tile, proposals)
        return self.search(read_picture(image, query.long_side), query)

    def search(self, picture: Picture, query: SearchOptions) -> list[Detection]:
        """Detect in a picture that is already decoded. For this project's own callers."""
        views = self.views(picture, query)
        refined = [self.engine([_frame(picture, view, query)])[0].refined for view in views]
        min_score = self.threshold if query.min_score is None else query.min_score
        return [each for _, each in rank(views, refined, picture.size_wh, query, min_score)]

    def views(self, picture: Picture, query: SearchOptions) -> list[View]:
        """Plan what the network will look at. For this project's own callers."""
        views = plan_views(picture.size_wh, query.size, query.max_tiles if query.tile else 0)
        return [view.stretched() for view in views] if self.config.uses_detr else views


def _frame(picture: Picture, view: View, query: SearchOptions) -> Frame:
    boxes = None
    if query.proposals is not None:
        given = torch.tensor([list(map(float, box)) for box in query.proposals]).reshape(-1, 4)
        boxes = view.from_picture(given)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]
    return Frame(view.render(picture), view.size_wh, boxes)
