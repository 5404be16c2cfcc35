"""The one path from a picture to its detections: decode, plan views, run the backend, merge."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np

from models.backends import Backend, Frame, Prediction, load_backend
from models.detections import DEFAULT_DETECTIONS, Detections, SearchOptions, parse_labels
from models.errors import InputError
from models.pictures.decoding import Picture
from models.pictures.sources import ImageLike, read_picture
from models.pictures.views import View, plan_views
from models.postprocess import choose_quota, merge_views
from models.spec import DEFAULT_SIZE, ModelSpec


@dataclass(frozen=True)
class Detector:
    """Finds objects in pictures. Make one with `load`; threads may share it."""

    name: str
    spec: ModelSpec = field(repr=False)
    backend: Backend = field(repr=False)
    device: str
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
    ) -> Self:
        """Load a model.

        Args:
            model: a preset's name, a checkpoint's path, or the hub name or folder of a
                Transformers detector.
            device: "cpu", "cuda" and so on, or OpenVINO's "GPU" or "NPU". By default a CUDA GPU
                if PyTorch can use one.
            runtime: "openvino" or "torch"; by default OpenVINO wherever it can serve.
            threads: the model's threads; by default the cores that this process may use.
            detr: for `large`, a folder with DETR's files; by default they come from the hub.
        """
        loaded = load_backend(model, device, runtime, threads, Path(detr) if detr else None)
        return cls(loaded.name, loaded.spec, loaded, loaded.device, loaded.runtime)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def threshold(self) -> float:
        return self.spec.threshold

    def __call__(
        self,
        image: ImageLike,
        *,
        min_score: float | None = None,
        labels: str | Collection[str] | None = None,
        max_detections: int = DEFAULT_DETECTIONS,
        size: int = DEFAULT_SIZE,
        tile: bool = False,
        proposals: Sequence[Sequence[float]] | None = None,
    ) -> Detections:
        """Return an image's detections by falling score, in pixels of the upright image.

        Args:
            image: a path, a file's bytes, an open file, a Pillow image or an RGB array.
            min_score: from 0 to 1; the model's `threshold` by default.
            labels: some of the model's `classes`, in a list or with commas; all by default.
            max_detections: how many to return at most.
            size: the long side that the network sees, enlarging or reducing.
            tile: also search overlapping tiles, for small objects in a large frame.
            proposals: x1, y1, x2, y2 boxes to score and refine in place of the model's own.

        Raises:
            InputError: the image or an option cannot be used.
        """
        options = SearchOptions(min_score, labels, max_detections, size, tile, proposals)
        picture = read_picture(image, options.long_side)
        found = self.search(picture, options)
        return replace(found, warnings=picture.warnings + found.warnings)

    def batch(self, images: Iterable[ImageLike], **options: Any) -> list[Detections]:
        """Detect in many images, decoding some while the model runs others."""
        if isinstance(images, str | bytes | Path):
            raise InputError("batch takes many images; put one in a list, or call the detector.")
        results: list[Detections] = []
        running: deque[Future[Detections]] = deque()
        with ThreadPoolExecutor(workers := self.backend.streams + 1) as executor:
            for image in images:
                # A camera's reader may fill the same array again for its next frame.
                own = image.copy() if isinstance(image, np.ndarray) else image
                running.append(executor.submit(self, own, **options))
                if len(running) > workers:
                    results.append(running.popleft().result())
        return results + [each.result() for each in running]

    def search(self, picture: Picture, options: SearchOptions) -> Detections:
        """Detect in a picture that is already decoded. For this project's own callers."""
        options = self.resolve(options)
        views = self.views(picture, options)
        predictions = list(self.predict(picture, views, options))
        return merge_views(views, predictions, picture.size_wh, self.spec, options)[0]

    def resolve(self, options: SearchOptions) -> SearchOptions:
        """Fill in the defaults that are this model's own."""
        min_score = self.threshold if options.min_score is None else options.min_score
        labels = parse_labels(options.labels, self.classes)
        return replace(options, min_score=min_score, labels=labels)

    def views(self, picture: Picture, options: SearchOptions) -> list[View]:
        views = plan_views(picture.size_wh, options.size, options.max_tiles if options.tile else 0)
        return views if self.spec.padded else [view.stretched() for view in views]

    def predict(
        self, picture: Picture, views: Sequence[View], options: SearchOptions, **asked: Any
    ) -> Iterator[Prediction]:
        """Run the backend on views, as many of one size at a time as it can use."""
        quota = choose_quota(self.spec.scoring, options)
        given = np.array([] if options.proposals is None else options.proposals, float)
        step = self.backend.max_batch * self.backend.streams
        for _, group in groupby(views, attrgetter("size_wh")):
            alike = list(group)
            for start in range(0, len(alike), step):
                yield from self.backend(
                    [
                        Frame(view.render(picture), view.size_wh, quota, view.take(given), **asked)
                        for view in alike[start : start + step]
                    ]
                )
