"""Events, and the time that was watched, in SQLite. No picture is stored."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

from app.cameras.events import CameraEvent, Span
from app.cameras.history import History
from models.errors import InputError
from models.tracking.places import Size
from models.tracking.tally import DIGITS

APPLICATION, FORMAT = int.from_bytes(b"stpl"), 1
SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    camera TEXT NOT NULL, kind TEXT NOT NULL, time REAL NOT NULL, place TEXT, label TEXT,
    track INTEGER, direction TEXT, seconds REAL, error TEXT, id INTEGER PRIMARY KEY AUTOINCREMENT,
    until REAL  -- of an entry: when the stay ended, or null while it lasts
);
CREATE INDEX events_by_time ON events (camera, time);
CREATE INDEX stays ON events (camera, until) WHERE kind = 'entered';
CREATE TABLE spans (
    camera TEXT, start REAL, end REAL, restarted INTEGER, places TEXT, labels TEXT,
    PRIMARY KEY (camera, start)
);
CREATE TABLE views (camera TEXT PRIMARY KEY, view TEXT, width INTEGER, height INTEGER);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
COLUMNS = ", ".join(field.name for field in fields(CameraEvent))
BATCH = 1000


class Store:
    """A database that this process alone writes. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as opened:
                self._db = opened.enter_context(_connect(path))
                is_new = self._check_format()
                # SQLite's own lock is portable, and goes when its process is killed.
                claim = opened.enter_context(_connect(Path(f"{path.resolve()}-lock"), timeout=0))
                claim.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
                self._db.executescript(SCHEMA if is_new else "")
                self._opened = opened.pop_all()
        except (sqlite3.Error, OSError) as error:
            is_taken = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cause = "another process is using it; give each its own" if is_taken else error
            raise InputError(f"{path}: {cause}") from error

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def record(
        self, camera: str, span: Span | None, events: Sequence[CameraEvent]
    ) -> list[CameraEvent]:
        """Commit the time watched and the events together. Return these as they were stored."""
        with self._lock, self._db:
            if span:
                self._record_span(camera, span)
            return [self._record_event(each) for each in events]

    def events(self, after: int, camera: str | None = None) -> list[CameraEvent]:
        """Return the next batch of those whose id is above `after`."""
        where = "id > ?1 AND (?2 IS NULL OR camera = ?2)"
        query = f"SELECT {COLUMNS} FROM events WHERE {where} ORDER BY id LIMIT {BATCH}"
        return [CameraEvent(*row) for row in self._run(query, after, camera)]

    def id_before(self, recent: int = 0, camera: str | None = None) -> int:
        """Return the id after which only so many events follow."""
        query = "SELECT id FROM events WHERE ?1 IS NULL OR camera = ?1 ORDER BY id DESC LIMIT ?2, 1"
        return next((number for (number,) in self._run(query, camera, recent)), 0)

    def frame_size(self, camera: str, view: str) -> Size | None:
        query = "SELECT width, height FROM views WHERE camera = ? AND view = ?"
        return next(iter(self._run(query, camera, view)), None)

    def keep_frame_size(self, camera: str, view: str, size_wh: Size) -> None:
        self._run("REPLACE INTO views VALUES (?, ?, ?, ?)", camera, view, *size_wh)

    def forget(self, before: float) -> None:
        """Delete what is older, in batches so that no camera waits. A stay is kept to its end."""
        self._run("DELETE FROM spans WHERE end < ?", before)
        self._run("UPDATE spans SET start = ?1 WHERE start < ?1", before)
        old = "camera = ?1 AND time < ?2 AND (kind != 'entered' OR until < ?2)"
        delete = f"DELETE FROM events WHERE id IN (SELECT id FROM events WHERE {old} LIMIT {BATCH})"
        for (camera,) in self._run("SELECT DISTINCT camera FROM events"):
            while self._run(f"{delete} RETURNING id", camera, before):
                pass

    @contextmanager
    def history(self, camera: str) -> Iterator[History]:
        """Read from one moment's snapshot, for as long as it takes, while cameras go on writing."""
        with _connect(self._path) as db:
            db.execute("BEGIN")
            yield History(db, camera)

    def _check_format(self) -> bool:
        """Return whether the database is empty."""
        if not self._run("SELECT name FROM sqlite_master"):
            return True
        if self._run("PRAGMA application_id") != [(APPLICATION,)]:
            raise InputError(f"{self._path} is another program's database")
        if (found := self._run("PRAGMA user_version")[0][0]) != FORMAT:
            raise InputError(f"{self._path} has format {found}; this version reads only {FORMAT}")
        return False

    def _record_span(self, camera: str, span: Span) -> None:
        start, end = round(span.start, DIGITS), round(span.end, DIGITS)
        if span.restarted:  # Nobody will report the end of an earlier tracker's stays.
            self._db.execute(
                "UPDATE events INDEXED BY stays SET until = ?2 "
                "WHERE camera = ?1 AND kind = 'entered' AND until IS NULL AND time < ?2",
                (camera, start),
            )
        lists = json.dumps(span.places), json.dumps(span.labels)
        row = camera, start, end, span.restarted, *lists
        self._db.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?)", row)

    def _record_event(self, event: CameraEvent) -> CameraEvent:
        seconds = event.seconds and round(event.seconds, DIGITS)
        event = replace(event, time=round(event.time, DIGITS), seconds=seconds)
        if event.kind == "left":
            self._db.execute(
                "UPDATE events INDEXED BY stays SET until = ? WHERE camera = ? "
                "AND kind = 'entered' AND until IS NULL AND place = ? AND track = ?",
                (event.time, event.camera, event.place, event.track),
            )
        values = astuple(event)[:-1]
        insert = f"INSERT INTO events ({COLUMNS}) VALUES ({'?, ' * len(values)}NULL)"
        return replace(event, id=self._db.execute(insert, values).lastrowid or 0)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._db:
            return self._db.execute(statement, values).fetchall()


def _connect(path: Path, timeout: float = 5) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout, check_same_thread=False))
