"""Lines and zones, in pixels of the upright frame."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from models.detections import Box
from models.errors import InputError

Point = tuple[float, float]
Edge = tuple[Point, Point]
Size = tuple[int, int]

LONGEST_NAME = 100
FARTHEST = 100_000
# A point this many pixels from the frame's edge is on it: people give 575 or 576 for one edge.
RIM = 1.5


@dataclass(frozen=True)
class Line:
    """Drawn from left to right, its `in` is downwards."""

    name: str
    points: tuple[Point, ...]

    def depth(self, point: Point) -> float:
        """Return the distance from the endless line, which is positive on the side of `in`."""
        return _turn(self.points[0], self.points[1], point) / math.dist(*self.points)

    def spans(self, point: Point) -> bool:
        """Tell whether the point lies beside the line, and not beyond an end."""
        return 0 <= _along((self.points[0], self.points[1]), point) <= 1


@dataclass(frozen=True)
class Zone:
    name: str
    points: tuple[Point, ...]

    @property
    def edges(self) -> list[Edge]:
        return list(itertools.pairwise([*self.points, self.points[0]]))

    @property
    def thickness(self) -> float:
        """The width of a strip with the same area and perimeter."""
        twice_area = abs(sum(_turn((0, 0), *edge) for edge in self.edges))
        return twice_area / sum(math.dist(*edge) for edge in self.edges)

    def contains(self, point: Point) -> bool:
        level = [(a, b) for a, b in self.edges if (a[1] > point[1]) != (b[1] > point[1])]
        return sum((_turn(a, b, point) > 0) == (b[1] > a[1]) for a, b in level) % 2 == 1

    def depth(self, point: Point, size_wh: Size) -> float:
        """Return the distance from the border, positive inside. The frame's edge is no border."""
        borders = (edge for edge in self.edges if not _is_out_of_frame(edge, size_wh))
        distance = min((_distance(edge, point) for edge in borders), default=FARTHEST)
        return distance if self.contains(point) else -distance


@dataclass(frozen=True)
class Places:
    """Where to count, and where to `ignore` what is detected. Make them with `of`."""

    lines: tuple[Line, ...] = ()
    zones: tuple[Zone, ...] = ()
    ignore: tuple[Zone, ...] = ()

    @classmethod
    def of(
        cls,
        lines: Mapping[str, Sequence[float]] | None = None,
        zones: Mapping[str, Sequence[float]] | None = None,
        ignore: Iterable[Sequence[float]] = (),
    ) -> Self:
        """Read places from their names and x, y, x, y, ... An `InputError` names a faulty one."""
        lines, zones = lines or {}, zones or {}
        for name in (*lines, *zones):
            _check_name(name)
            if name in lines and name in zones:
                raise InputError(f"{name!r} names both a line and a zone; rename one")
        return cls(
            tuple(_line(name, numbers) for name, numbers in lines.items()),
            tuple(_zone(name, numbers, f"zone {name!r}") for name, numbers in zones.items()),
            tuple(_zone(str(i), each, f"ignored area {i}") for i, each in enumerate(ignore, 1)),
        )

    @property
    def counted(self) -> tuple[Line | Zone, ...]:
        return *self.lines, *self.zones

    def check_within(self, size_wh: Size) -> None:
        """Refuse a place that nothing in such a frame could reach."""
        kinds: dict[str, Sequence[Line | Zone]]
        kinds = {"line": self.lines, "zone": self.zones, "ignored area": self.ignore}
        for kind, places in kinds.items():
            for place in places:
                if _is_out_of_frame(place.points, size_wh):
                    raise InputError(
                        f"{kind} {place.name!r} lies outside the frame or along its edge; points "
                        f"are pixels, and the frame is {size_wh[0]} × {size_wh[1]}"
                    )

    def resized(self, old_wh: Size, new_wh: Size) -> Self:
        """Return the same places in a frame of another size."""

        def moved(points: Iterable[Point]) -> tuple[Point, ...]:
            return tuple((x * new_wh[0] / old_wh[0], y * new_wh[1] / old_wh[1]) for x, y in points)

        return replace(
            self,
            lines=tuple(Line(each.name, moved(each.points)) for each in self.lines),
            zones=tuple(Zone(each.name, moved(each.points)) for each in self.zones),
            ignore=tuple(Zone(each.name, moved(each.points)) for each in self.ignore),
        )


def foot(box: Sequence[float], size_wh: Size) -> Point:
    """Return where an object stands: the middle of its lower edge, kept just inside the frame."""
    x, y = (box[0] + box[2]) / 2, box[3]
    return min(max(x, RIM), size_wh[0] - RIM), min(max(y, RIM), size_wh[1] - RIM)


def resized(box: Box, old_wh: Size, new_wh: Size) -> Box:
    across, down = new_wh[0] / old_wh[0], new_wh[1] / old_wh[1]
    return Box(box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down)


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InputError(f"a place's name must be printable text, got {name!r}")
    if len(name) > LONGEST_NAME:
        raise InputError(f"the name {name[:20]!r}... is longer than {LONGEST_NAME} characters")


def _line(name: str, numbers: Sequence[float]) -> Line:
    points = _points(numbers, f"line {name!r}")
    if len(points) != 2:
        raise InputError(f"line {name!r} needs four numbers, X,Y,X,Y; got {len(numbers)}")
    if points[0] == points[1]:
        raise InputError(f"line {name!r} starts and ends at the same point")
    return Line(name, points)


def _zone(name: str, numbers: Sequence[float], title: str) -> Zone:
    given = _points(numbers, title)
    # Drawing tools repeat a point at a double click, and the first one to close the shape.
    zone = Zone(name, tuple(a for a, b in itertools.pairwise(given + given[:1]) if a != b))
    if len(zone.points) < 3:
        raise InputError(f"{title} needs at least three corners, X,Y,X,Y,X,Y; a rectangle has four")
    if any(itertools.starmap(_cross, itertools.combinations(zone.edges, 2))):
        raise InputError(f"{title} crosses itself; give its corners in order around it")
    if not zone.thickness:
        raise InputError(f"{title} has no area: its corners lie on one line")
    return zone


def _points(numbers: Sequence[float], title: str) -> tuple[Point, ...]:
    if not isinstance(numbers, Iterable) or not all(map(_is_coordinate, numbers)):
        raise InputError(f"{title} must be a flat list of pixels, X,Y,X,Y...; got {numbers!r:.80}")
    if len(numbers) % 2:
        raise InputError(f"{title} needs an X and a Y for each point; got {len(numbers)} numbers")
    if any(numbers) and max(map(abs, numbers)) <= 1:
        raise InputError(f"{title} is given in shares of the frame; give pixels")
    return tuple(zip(map(float, numbers[::2]), map(float, numbers[1::2]), strict=True))


def _is_coordinate(value: object) -> bool:
    number: Any = value
    return isinstance(value, Real) and not isinstance(value, bool) and abs(number) < FARTHEST


def _is_out_of_frame(points: Sequence[Point], size_wh: Size) -> bool:
    axes = zip(zip(*points, strict=True), size_wh, strict=True)
    return any(max(values) < RIM or min(values) > side - RIM for values, side in axes)


def _turn(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _cross(first: Edge, second: Edge) -> bool:
    pairs = (first, second), (second, first)
    return all(_turn(*edge, other[0]) * _turn(*edge, other[1]) < 0 for edge, other in pairs)


def _along(edge: Edge, point: Point) -> float:
    """Return the share of the edge at which it comes nearest to the point, if it were endless."""
    (x1, y1), (x2, y2) = edge
    return ((point[0] - x1) * (x2 - x1) + (point[1] - y1) * (y2 - y1)) / math.dist(*edge) ** 2


def _distance(edge: Edge, point: Point) -> float:
    (x1, y1), (x2, y2) = edge
    share = min(max(_along(edge, point), 0), 1)
    return math.dist(point, (x1 + share * (x2 - x1), y1 + share * (y2 - y1)))
