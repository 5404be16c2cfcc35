"""A camera's latest picture as a JPEG."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from app.media.drawing import as_jpeg, draw_boxes
from app.media.overlay import draw_places, draw_tracks
from app.media.privacy import hide, search_options
from models.detector import Detector
from models.pictures.decoding import Picture
from models.tracking import Places, Sighting

if TYPE_CHECKING:
    from app.cameras.decoding import Shot

Style = Literal["boxes", "tracks", "plain", "blur"]


def picture_of(
    shot: "Shot", tracks: Iterable[Sighting], places: Places, style: Style, detector: Detector
) -> bytes:
    image = shot.render()
    if style == "boxes":
        draw_boxes(image, list(tracks))
    elif style == "tracks":
        draw_places(image, places)
        draw_tracks(image, tracks)
    elif style == "blur":
        # The tracks leave out what is doubtful, ignored or of another label. Hiding may not.
        options = search_options(image.size)
        hide(image, options.select(detector.search(Picture(image, image.size), options)))
    return as_jpeg(image)
