"""What a camera reports, as the store keeps it and as every publisher writes it."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

Kind = Literal["crossed", "entered", "left", "stayed", "lost", "back"]


@dataclass(frozen=True)
class CameraEvent:
    """Its `time` is in Unix seconds. The store gives it its `id`."""

    camera: str
    kind: Kind
    time: float
    place: str | None = None
    label: str | None = None
    track: int | None = None
    direction: Literal["in", "out"] | None = None
    seconds: float | None = None
    error: str | None = None
    id: int = 0

    def as_json(self) -> str:
        return json.dumps(asdict(self) | {"time": stamp(self.time)})


class Span(NamedTuple):
    """A stretch of time with pictures.

    Attributes:
        restarted: tracking began anew, so everyone in a zone entered it again.
        places, labels: what was being counted.
    """

    start: float
    end: float
    restarted: bool
    places: tuple[str, ...]
    labels: tuple[str, ...]


def stamp(time: float) -> str:
    """Write Unix seconds as ISO 8601, with the local offset."""
    return datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="milliseconds")
