import sqlite3
from contextlib import closing

import pytest

from app.cameras.counts import Period, count
from app.cameras.events import CameraEvent, Span
from app.cameras.store import Store
from models.errors import InputError, LimitError
from models.tracking import Places
from tests.app.cameras.scenes import BAY, GATE

# A quarter of an hour starts here in every time zone.
T = 1_800_000_000
PLACES = Places.of({"gate": GATE}, {"bay": BAY})


def watched(start, end, restarted=True, places=("gate", "bay")):
    return Span(T + start, T + end, restarted, places, ("car",))


def crossed(time, direction="in", camera="yard", place="gate"):
    return CameraEvent(camera, "crossed", T + time, place, "car", 1, direction)


def entered(time, track=1):
    return CameraEvent("yard", "entered", T + time, "bay", "car", track, "in")


def left(time, seconds, track=1):
    return CameraEvent("yard", "left", T + time, "bay", "car", track, "out", seconds)


def rows(store, place, start, end, every=60):
    """Return the start, end, in, out, most and mean seconds of each interval."""
    with store.history("yard") as history:
        found = count(history, None, PLACES, ["car"], Period(every, T + start, T + end), T + 1e6)
        return [(row.start - T, row.end - T, *row[4:]) for row in found if row.place == place]


def test_time_without_pictures_has_no_counts_and_quiet_time_has_zeros(store):
    store.record("yard", watched(0, 70), [crossed(5), crossed(60, "out"), crossed(70)])
    store.record("yard", watched(100, 180, restarted=False), [])
    store.record("lane", watched(0, 180), [crossed(5, camera="lane")])
    assert [row[:4] for row in rows(store, "gate", 0, 240)] == [
        (0, 60, 1, 0),
        (60, 70, 1, 1),
        (70, 100, None, None),
        (100, 120, 0, 0),
        (120, 180, 0, 0),
        (180, 240, None, None),
    ]


def test_adjoining_periods_count_an_event_once(store):
    store.record("yard", watched(0, 200), [crossed(60)])
    assert [rows(store, "gate", start, start + 60)[0][2] for start in (0, 60)] == [0, 1]


def test_stay_that_began_before_the_period_is_in_it(store):
    store.record(
        "yard", watched(0, 200), [entered(5), entered(6, 2), left(9, 3, 2), left(130, 125)]
    )
    assert rows(store, "bay", 60, 180) == [(60, 120, 0, 0, 1, None), (120, 180, 0, 1, 1, 125)]


def test_parked_car_is_not_doubled_by_a_restart(store):
    store.record("yard", watched(0, 60), [entered(5)])
    store.record("yard", watched(120, 300), [entered(120)])
    assert [row[4] for row in rows(store, "bay", 0, 180)] == [1, None, 1]
    assert rows(store, "bay", 180, 240)[0][4] == 1


def test_place_has_no_counts_before_it_was_added(store):
    store.record("yard", watched(0, 60, places=("bay",)), [])
    store.record("yard", watched(60, 120), [])
    assert [row[2] for row in rows(store, "gate", 0, 120)] == [None, 0]


def test_too_many_rows_are_refused(store):
    with pytest.raises(LimitError, match="raise `every`"):
        rows(store, "gate", 0, 86400, every=1)


def test_retention_keeps_a_lasting_stay_and_reports_no_false_zeros(store, monkeypatch):
    monkeypatch.setattr("app.cameras.store.BATCH", 3)
    old = [entered(1), entered(2, 2), left(3, 1, 2), *map(crossed, range(9))]
    store.record("yard", watched(0, 200), [*old, crossed(70)])
    store.forget(T + 60)
    assert [each.time - T for each in store.events(0)] == [1, 70]
    assert [row[2] for row in rows(store, "gate", 0, 120)] == [None, 1]


def test_name_stays_text(store):
    name = "'); DROP TABLE events; --"
    store.record("yard", watched(0, 9, places=(name,)), [crossed(1, place=name)])
    assert [each.place for each in store.events(0)] == [name]


@pytest.mark.usefixtures("store")
def test_one_process_owns_a_database(tmp_path):
    with pytest.raises(InputError, match="another process"):
        Store(tmp_path / "counts.db")


@pytest.mark.parametrize(
    ("change", "said"),
    [("application_id = 7", "another program"), ("user_version = 9", "format 9")],
)
def test_foreign_database_is_left_as_it_was(tmp_path, change, said):
    Store(path := tmp_path / "counts.db").close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(InputError, match=said):
        Store(path)
    assert path.read_bytes() == before
