"""Marking tracks and places on a full-size RGB frame, in place."""

import math
from collections import deque
from collections.abc import Iterable, Mapping

from PIL import Image, ImageDraw, ImageFont

from app.media.drawing import GOLDEN_ANGLE
from models.tracking import Line, Places, Sighting, Tracks
from models.tracking.places import Point, foot

LINE, ZONE, IGNORED, SHADE = "#ffffff", "#7dffb0", "#00000080", "#000000b0"
TRAIL_SECONDS = 3


def draw_tracks(image: Image.Image, tracks: Iterable[Sighting], *, labels: bool = True) -> None:
    """Draw each box in its track's colour and, with `labels`, under its number."""
    pen, width = ImageDraw.Draw(image, "RGBA"), _width(image)
    for each in reversed(list(tracks)):  # The best comes last, and so lies on top.
        pen.rectangle(each.box, outline=_colour(each.track), width=width)
        if labels:
            _tag(image, str(each.track), each.box[:2], "ld", "black", _colour(each.track))


def draw_places(
    image: Image.Image, places: Places, totals: Mapping[tuple[str, str], int] | None = None
) -> None:
    """Draw lines with an arrow for `in`, zones, and ignored areas.

    Args:
        totals: counts to write beside the names, by a place's name and "in" or "out".
    """
    pen, width = ImageDraw.Draw(image, "RGBA"), _width(image)
    for area in places.ignore:
        pen.polygon(area.points, IGNORED)
    for zone in places.zones:
        pen.polygon(zone.points, f"{ZONE}28")
        pen.line([*zone.points, zone.points[0]], ZONE, width, "curve")
    for line in places.lines:
        pen.line(line.points, LINE, width)
        _arrow(image, line)
    for place in reversed(places.counted):
        text = place.name
        if totals is not None:
            text += "".join(f"  {way} {totals.get((place.name, way), 0)}" for way in ("in", "out"))
        lowest = max(place.points, key=lambda point: (point[1], -point[0]))
        _tag(image, text, lowest, "la", LINE if isinstance(place, Line) else ZONE, SHADE)


class Trails:
    """Draws where each track has just been. Give it every frame in turn."""

    def __init__(self) -> None:
        self._recent: deque[Tracks] = deque()

    def draw(self, image: Image.Image, tracks: Tracks) -> None:
        self._recent.append(tracks)
        while (old := self._recent[0]).size_wh != tracks.size_wh or (
            old.time < tracks.time - TRAIL_SECONDS
        ):
            self._recent.popleft()
        trails: dict[int, list[Point]] = {each.track: [] for each in tracks}
        for each in (each for past in self._recent for each in past if each.track in trails):
            trails[each.track].append(foot(each.box, tracks.size_wh))
        pen = ImageDraw.Draw(image)
        for track, points in trails.items():
            pen.line(points, _colour(track), _width(image), "curve")


def _arrow(image: Image.Image, line: Line) -> None:
    (x1, y1), (x2, y2) = line.points
    unit = _width(image) / math.dist(*line.points)
    dx, dy = (x2 - x1) * unit, (y2 - y1) * unit

    def at(inwards: float, along: float = 0) -> Point:
        return (x1 + x2) / 2 - dy * inwards + dx * along, (y1 + y2) / 2 + dx * inwards + dy * along

    pen = ImageDraw.Draw(image)
    pen.line([at(0), at(10)], LINE, _width(image))
    pen.polygon([at(15), at(9, 3.5), at(9, -3.5)], LINE)
    _tag(image, "in", at(21), "mm", LINE, SHADE)


def _tag(image: Image.Image, text: str, at: Point, anchor: str, ink: str, paper: str) -> None:
    """Write on a patch of colour, moved as far as it takes to lie within the image."""
    pen, pad = ImageDraw.Draw(image, "RGBA"), _width(image)
    font = ImageFont.load_default(6 * pad)
    x1, y1, x2, y2 = pen.textbbox(at, text, font, anchor)
    dx = max(pad - x1, min(0, image.width - pad - x2))
    dy = max(pad - y1, min(0, image.height - pad - y2))
    pen.rectangle((x1 + dx - pad, y1 + dy - pad, x2 + dx + pad, y2 + dy + pad), paper)
    pen.text((at[0] + dx, at[1] + dy), text, ink, font, anchor)


def _width(image: Image.Image) -> int:
    return max(2, round(max(image.size) / 400))


def _colour(track: int) -> str:
    return f"hsl({GOLDEN_ANGLE * track % 360:.0f}, 100%, 65%)"
