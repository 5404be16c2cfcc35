"""The boxes that people drew, as each source keeps them."""

from collections.abc import Mapping
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

PEDESTRIAN, CAR = "pedestrian", "car"
# Classes that are not quite ours. A rider's box holds the bicycle too, so it is only ignored.
VEHICLE, RIDER = "vehicle", "rider"


class Annotation(NamedTuple):
    """Corners are shares of the photo. Only a model-labelled box has a `score`."""

    label: str
    corners: tuple[float, ...]
    ignored: bool = False
    score: float | None = None


def read_yolo(text: bytes, names: Mapping[int, str]) -> list[Annotation]:
    rows = (list(map(float, line.split())) for line in text.splitlines() if line.strip())
    found = []
    for index, *values in rows:
        if label := names.get(int(index)):
            points = np.reshape(values, (-1, 2))
            if len(points) == 2:  # A centre and a size, where more are a polygon.
                points = points[0] + np.outer([-0.5, 0.5], points[1])
            corners = tuple(np.concatenate([points.min(0), points.max(0)]).clip(0, 1))
            found.append(
                Annotation(PEDESTRIAN if label == RIDER else label, corners, label == RIDER)
            )
    return found


def read_voc(text: bytes) -> list[Annotation]:
    """Difficult objects count as ordinary ones: COCO would have them."""
    root, found = ElementTree.fromstring(text), []
    size = [float(root.findtext(f"size/{side}", "")) for side in ("width", "height")]
    for node in root.findall("object"):
        if label := {"person": PEDESTRIAN, "car": CAR}.get(node.findtext("name", "")):
            sides = [
                node.findtext(f"bndbox/{each}", "") for each in ("xmin", "ymin", "xmax", "ymax")
            ]
            found.append(
                Annotation(label, tuple((np.array(sides, float) - [1, 1, 0, 0]) / (size * 2)))
            )
    return found


def original_aspect(text: bytes) -> float:
    """Recover the width over the height of a stretched COCO photo from its YOLO labels.

    COCO's boxes are whole hundredths of a pixel, so only the true length of a side turns every
    share along it back into such a number. Of the lengths that fit, the commonest wins.
    """
    shares = np.array(text.split(), float).reshape(-1, 5)[:, 1:]
    lengths = np.array([640, 480, 427, 500, 375, 426, 428, 425, 612, 333, *range(639, 200, -1)])
    sides = []
    for centre, extent in (shares[:, 0::2].T, shares[:, 1::2].T):
        hundredths = 100 * np.outer(lengths, np.concatenate([extent, centre - extent / 2]))
        sides.append(lengths[(abs(hundredths - hundredths.round()) < 0.06).sum(1).argmax()])
    return float(sides[0] / sides[1])
