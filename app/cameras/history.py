"""What the store holds of one camera's past."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

from app.cameras.events import Span
from models.tracking import Event


@dataclass(frozen=True)
class History:
    db: sqlite3.Connection
    camera: str

    def beginning(self) -> float | None:
        query = "SELECT min(start) FROM spans WHERE camera = ?"
        return self.db.execute(query, [self.camera]).fetchone()[0]

    def spans(self, start: float, end: float) -> Iterator[Span]:
        rows = self.db.execute(
            "SELECT start, end, restarted, places, labels FROM spans "
            "WHERE camera = ? AND end >= ? AND start <= ? ORDER BY start",
            (self.camera, start, end),
        )
        for first, last, restarted, places, labels in rows:
            yield Span(first, last, restarted, tuple(json.loads(places)), tuple(json.loads(labels)))

    def moves(self, start: float, end: float) -> Iterator[Event]:
        """Yield the crossings, entries and exits in their order."""
        rows = self.db.execute(
            "SELECT kind, time, place, label, track, direction, seconds FROM events "
            "WHERE camera = ? AND time >= ? AND time < ? AND direction IS NOT NULL ORDER BY time",
            (self.camera, start, end),
        )
        return (Event(*row) for row in rows)

    def inside(self, time: float) -> dict[tuple[str, str], int]:
        """Return how many had entered each zone and not yet left, by its name and their label."""
        stays = "SELECT * FROM events INDEXED BY stays WHERE camera = ?1 AND kind = 'entered'"
        rows = self.db.execute(
            f"SELECT place, label, count(*) FROM ({stays} AND until IS NULL UNION ALL "
            f"{stays} AND until >= ?2) WHERE time < ?2 GROUP BY place, label",
            (self.camera, time),
        )
        return {(place, label): number for place, label, number in rows}
