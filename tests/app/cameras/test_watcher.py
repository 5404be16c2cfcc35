"""A watcher that is handed its pictures, with their times, so that nothing here waits."""

import sqlite3
from contextlib import nullcontext
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from PIL import Image

from app.cameras.counts import Period
from app.cameras.decoding import Shot
from app.cameras.reader import Outage
from app.cameras.watcher import Watcher
from app.media.video.display import Display
from tests.app.cameras.scenes import scene, there_and_back
from tests.app.cameras.setups import yard

T = 1_700_000_000
WALK = [("crossed", "in"), ("entered", "in"), ("left", "out"), ("crossed", "out")]


class Script(list, nullcontext):
    enter_result = None


def shots(images, start=0, rate=10):
    decoder = SimpleNamespace(display=Display(), reducer=VideoReformatter())
    frames = map(av.VideoFrame.from_image, images)
    return [Shot(T + start + i / rate, each, Fraction(1), decoder) for i, each in enumerate(frames)]


@pytest.fixture
def watch(tmp_path, blocks, store):
    def watch(*items, **options):
        watcher = Watcher(yard(tmp_path, **options), blocks, store)
        watcher.reader, watcher.told = Script(items), []
        watcher.listeners.append(watcher.told.extend)
        watcher.run()
        return watcher

    return watch


def moves(watcher):
    return [(each.kind, each.direction) for each in watcher.told if each.direction]


def test_walk_is_told_as_it_was_stored(watch, store):
    watcher = watch(*shots(there_and_back()))
    assert moves(watcher) == WALK
    assert watcher.told == store.events(0)
    assert watcher.told[0].kind == "back"


def test_parked_object_in_a_noisy_scene_enters_once_and_is_seldom_searched(watch):
    noise = np.random.default_rng(0).integers(0, 16, (7, 240, 320, 1), np.uint8)
    noisy = [Image.fromarray(np.asarray(scene(270)) // 16 * 15 + each) for each in noise]
    watcher = watch(*shots(noisy * 15, rate=1), max_stay={"bay": 60})
    assert [each.kind for each in watcher.told] == ["back", "entered", "stayed"]
    assert 60 < watcher.told[-1].seconds < 63
    assert 4 <= watcher.pictures["searched"] <= 8


def test_motion_in_an_ignored_area_wakes_nothing(watch):
    pictures = shots([scene(60), scene(90)] * 10)
    assert watch(*pictures).pictures["searched"] == 20
    ignored = [[20, 80, 130, 80, 130, 220, 20, 220]]
    assert watch(*pictures, ignore=ignored).pictures["searched"] == 1


def test_outage_is_told_once_and_marked_in_the_counts(watch):
    parked = [scene(270)] * 20
    watcher = watch(*shots(parked), Outage("Gone."), Outage("Gone."), *shots(parked, 30))
    states = [(each.kind, each.error) for each in watcher.told if not each.direction]
    assert states == [("back", None), ("lost", "Gone."), ("back", None)]
    gate = [row for row in watcher.counts(Period(3600, T, T + 31)) if row.place == "gate"]
    assert [(round(row.start - T, 1), row.ins) for row in gate] == [(0, 0), (1.9, None), (30, 0)]


def test_places_follow_a_change_of_size_even_through_a_restart(watch):
    small, large = there_and_back(), there_and_back((640, 480))
    assert moves(watch(*shots(small[:10] + large[10:]))) == WALK
    restarted = watch(*shots(large, 100))
    assert moves(restarted) == WALK
    assert restarted.places.lines[0].points == ((320, 480), (320, 0))


def test_place_outside_the_picture_is_an_error_beside_a_picture_to_draw_on(watch):
    watcher = watch(*shots([scene()] * 3), lines={"far": [900, 0, 900, 99]})
    assert [each.kind for each in watcher.told] == ["lost"]
    assert "line 'far' lies outside" in watcher.error
    assert watcher.shot


def test_clock_that_is_set_back_stops_nothing(watch):
    assert moves(watch(*shots([scene()] * 3, 100), *shots(there_and_back()))) == WALK


def test_event_waits_for_a_full_disk_and_is_not_told_before(watch, store, monkeypatch):
    def record(camera, span, events):
        if any(each.kind == "crossed" for each in events) and next(failures, False):
            raise sqlite3.OperationalError("database or disk is full")
        return working(camera, span, events)

    working, failures = store.record, iter([True] * 3)
    monkeypatch.setattr(store, "record", record)
    watcher = watch(*shots(there_and_back()))
    assert [each.kind for each in watcher.told[:4]] == ["back", "crossed", "lost", "back"]
    assert watcher.told == store.events(0)
    assert "disk is full" in watcher.error
