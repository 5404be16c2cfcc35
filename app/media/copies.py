"""Blurred and annotated copies of a picture, for programs."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from app.media.drawing import draw_boxes
from app.media.privacy import hide, search_options
from models.detections import Detection
from models.pictures.decoding import Picture
from models.pictures.sources import ImageLike, read_picture

if TYPE_CHECKING:
    from models.detector import Detector


def blur(
    image: ImageLike,
    detector: "Detector",
    *,
    min_score: float | None = None,
    labels: str | Collection[str] | None = None,
    size: int | None = None,
    tile: bool | None = None,
) -> Image.Image:
    """Return an upright RGB copy, with no metadata, in which every object is hidden.

    The options are a detector's, but their defaults miss far less. That is why this takes a
    detector and not its detections.
    """
    copy = _bare_copy(image)
    options = search_options(copy.size, min_score=min_score, labels=labels, size=size, tile=tile)
    hide(copy, options.select(detector.search(Picture(copy, copy.size), options)))
    return copy


def draw(image: ImageLike, detections: Sequence[Detection], *, labels: bool = True) -> Image.Image:
    """Return an upright RGB copy with the boxes drawn and, with `labels`, named and scored."""
    copy = _bare_copy(image)
    draw_boxes(copy, detections, labels=labels)
    return copy


def _bare_copy(image: ImageLike) -> Image.Image:
    copy = read_picture(image).image.copy()
    copy.info.clear()
    return copy
