"""One clip with true tracks, made into others: mirrored, enlarged, and crowded."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from app.media.video import open_video
from models.boxes import Floats, iou

# A frame's boxes by the numbers of their tracks.
Boxes = dict[int, Sequence[float]]

FULL_HD, MIDDLE = (1920, 1080), 0.6
# A crowd is this many parts of the clip at once. People differ from the empty scene by this much.
LAYERS, CONTRAST = 3, 25


class Scene(NamedTuple):
    time: float
    image: Image.Image
    truth: Boxes


class Clip:
    """A video from a fixed camera, and its tracks in MOT format."""

    def __init__(self, video: Path, truth: Path) -> None:
        self._video, self._truth = video, defaultdict[int, Boxes](dict)
        for frame, track, x, y, width, height in np.loadtxt(truth, delimiter=",")[:, :6]:
            self._truth[int(frame) - 1][int(track)] = x, y, x + width, y + height

    def scenes(self, start: int = 0, stop: int | None = None, step: int = 1) -> Iterator[Scene]:
        with open_video(self._video) as frames:
            for frame in itertools.islice(frames, start, stop, step):
                yield Scene(frame.time, frame.render(), self._truth[frame.index])

    def crowded(self) -> Iterator[Scene]:
        """Play the clip's parts at once, with nearer people in front of farther ones."""
        length = (max(self._truth) + 1) // LAYERS
        samples = [np.asarray(each.image) for each in self.scenes(step=length // 5)]
        empty = Image.fromarray(np.median(samples, 0).astype(np.uint8))
        parts = (self.scenes(i * length, (i + 1) * length) for i in range(LAYERS))
        for layers in zip(*parts, strict=True):
            people = [
                (track * LAYERS + i, box, layer.image)
                for i, layer in enumerate(layers)
                for track, box in layer.truth.items()
            ]
            image = layers[0].image.copy()
            for _, box, source in sorted(people, key=lambda person: person[1][3]):
                _paste(image, source, empty, box)
            yield Scene(layers[0].time, image, {track: box for track, box, _ in people})


def mirrored(scene: Scene) -> Scene:
    width = scene.image.width
    truth: Boxes = {n: (width - b[2], b[1], width - b[0], b[3]) for n, b in scene.truth.items()}
    return Scene(scene.time, ImageOps.mirror(scene.image), truth)


def enlarged(scene: Scene) -> Scene:
    """Show the frame's middle in 1080p. A person of whom its edge leaves under half is dropped."""
    size = np.array(scene.image.size)
    zoom = max(FULL_HD / size) / MIDDLE
    x, y = corner = (size - np.divide(FULL_HD, zoom)) / 2
    moved = (as_array(scene.truth) - np.tile(corner, 2)) * zoom
    cut = moved.clip(0, FULL_HD * 2)
    kept = itertools.compress(zip(scene.truth, cut, strict=True), iou(moved, cut).diagonal() >= 0.5)
    image = scene.image.resize(FULL_HD, box=(x, y, size[0] - x, size[1] - y))
    return Scene(scene.time, image, dict(kept))


VIEWS: dict[str, Callable[[Clip], Iterable[Scene]]] = {
    "as filmed": Clip.scenes,
    "mirrored": lambda clip: map(mirrored, clip.scenes()),
    "enlarged": lambda clip: map(enlarged, clip.scenes()),
    "enlarged and crowded": lambda clip: map(enlarged, clip.crowded()),
}


def as_array(boxes: Boxes) -> Floats:
    return np.array(list(boxes.values()), float).reshape(-1, 4)


def _paste(
    image: Image.Image, source: Image.Image, empty: Image.Image, box: Sequence[float]
) -> None:
    x1, y1, x2, y2 = map(round, box)
    person, behind = (each.crop((x1, y1, x2, y2)) for each in (source, empty))
    change = np.asarray(ImageChops.difference(person, behind)).max(2)
    mask = Image.fromarray(np.uint8(255) * (change > CONTRAST)).filter(ImageFilter.MaxFilter(3))
    image.paste(person, (x1, y1), mask)
