"""Clips of a block and of a street, and a detector that takes the block for a pedestrian."""

from dataclasses import dataclass, field

import av
import numpy as np
from PIL import Image

from models.detections import Detections
from models.detector import Detector
from tests.pictures import SAMPLE

SIZE = 320, 240
GATE = [160, 240, 160, 0]
BAY = [220, 100, 320, 100, 320, 240, 220, 240]


def scene(x=None, size_wh=SIZE):
    image = Image.new("RGB", SIZE, (90,) * 3)
    if x is not None:
        image.paste("white", (x - 20, 100, x + 20, 200))
    return image.resize(size_wh)


def there_and_back(size_wh=SIZE):
    """Four seconds in which the block passes the gate, stands in the bay and returns."""
    way = [*range(60, 270, 14), *[270] * 5]
    return [scene(x, size_wh) for x in way + [330 - x for x in way]]


def panning(size_wh=SIZE):
    """Forty pictures that sweep over the sample photo and back, so its people pass the gate."""
    return _sweep(size_wh, [(x, 120, x + 400, 420) for x in range(160, 360, 10)])


def creeping(size_wh=SIZE):
    """The same, so near and slow that tracks hold where a busy machine looks once a second."""
    return _sweep(size_wh, [(x, 228, x + 180, 363) for x in np.arange(524, 588, 1.6)])


def _sweep(size_wh, boxes):
    with Image.open(SAMPLE) as photo:
        way = [photo.resize(size_wh, box=box) for box in boxes]
    return way + way[::-1]


def save(path, images, rate=10, codec="h264", preset="ultrafast"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"preset": preset, "g": str(rate)})
        stream.width, stream.height = images[0].size
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


@dataclass(frozen=True)
class BlockDetector(Detector):
    searches: list = field(default_factory=list)

    def search(self, picture, options):
        self.searches.append(options)
        box = picture.image.convert("L").point(lambda grey: 255 * (grey > 200)).getbbox()
        boxes = np.array([box] if box else [], float).reshape(-1, 4)
        boxes *= picture.size_wh[0] / picture.image.width
        ids = np.full(len(boxes), self.classes.index("pedestrian"))
        return Detections(boxes, np.full(len(boxes), 0.9), ids, self.classes)
