import numpy as np
import pytest

from models import InputError
from models.tracking import Counter, Places
from tests.models.tracking.scenes import (
    CAR,
    course,
    events_of,
    film,
    new_tracker,
    observe,
    standing,
)

GATE = Places.of({"gate": [300, 400, 300, 100]})
BAY = Places.of(zones={"bay": [200, 200, 400, 200, 400, 480, 200, 480]})
at_any_rate = pytest.mark.parametrize("fps", [3, 10, 30])


def directions(*arguments):
    return [event.direction for event in events_of(*arguments)]


@at_any_rate
@pytest.mark.parametrize(
    ("walker", "expected"),
    [
        (course((0, 200, 300), (4, 400, 300)), ["in"]),
        (course((0, 400, 300), (4, 200, 300)), ["out"]),
        (course((0, 220, 300), (3, 340, 300), (4, 340, 300), (7, 220, 300)), ["in", "out"]),
        (course((0, 200, 420), (4, 400, 420)), []),
        (course((0, 200, 300), (2, 296, 300), (8, 296, 300)), []),
        (course((0, 200, 300), (2, 304, 300), (8, 304, 300)), ["in"]),
        (course((0, 200, 300), (4, 400, 300), hidden=(1.2, 2.8)), ["in"]),
        (course((0, 285, 300), (2, 385, 300)), ["in"]),
        (course((0, 100, 300), (1, 400, 300), size=CAR), ["in"]),
        (course((0, 200, 300), (4, 400, 300), score=0.3), []),
    ],
    ids=[
        *("right", "left", "back", "past the end", "stops short", "stops just over"),
        *("behind a post", "before it is confirmed", "fast", "never sure"),
    ],
)
def test_crossings(walker, expected, fps):
    assert directions(GATE, [walker], 8, fps) == expected


def test_in_is_downwards_on_a_line_drawn_to_the_right():
    places = Places.of({"kerb": [100, 300, 500, 300]})
    (event,) = events_of(places, [course((0, 300, 250), (4, 300, 350))], 4)
    assert (event.kind, event.place, event.label) == ("crossed", "kerb", "pedestrian")
    assert (event.direction, event.time) == ("in", pytest.approx(2))


@at_any_rate
def test_jitter_on_a_line_is_no_crossing(fps):
    random = np.random.default_rng(0)
    assert directions(GATE, [lambda _: standing(300 + random.uniform(-5, 5), 300)], 20, fps) == []


@at_any_rate
@pytest.mark.parametrize("frame", [0, 5, 11])
def test_a_flicker_is_no_crossing(fps, frame):
    def flickering(time):
        return standing(310 if round(time * fps) == frame else 290, 300)

    assert directions(GATE, [flickering], 12 / fps, fps) == []


@at_any_rate
def test_a_stay_is_timed_from_border_to_border(fps):
    entered, left = events_of(BAY, [course((0, 100, 300), (8, 500, 300))], 8, fps)
    assert (entered.kind, entered.time) == ("entered", pytest.approx(2))
    assert (left.kind, left.time, left.seconds) == ("left", pytest.approx(6), pytest.approx(4))


@at_any_rate
def test_a_zone_between_two_frames_is_visited(fps):
    strip = Places.of(zones={"strip": [310, 0, 350, 0, 350, 480, 310, 480]})
    assert directions(strip, [course((0, 60, 300), (2, 560, 300), size=CAR)], 2, fps) == [
        "in",
        "out",
    ]


def test_whoever_vanishes_left_when_last_seen():
    _, left = events_of(BAY, [course((0, 100, 300), (4, 300, 300))], 10)
    assert (left.time, left.seconds) == pytest.approx((4, 2))


@pytest.mark.parametrize("edge", [479, 480, 500])
def test_a_foot_on_the_frames_edge_is_in_a_zone_drawn_to_it(edge):
    places = Places.of(zones={"door": [200, 400, 400, 400, 400, edge, 200, edge]})
    assert directions(places, [course((0, 300, 480), (1, 300, 480))], 1) == ["in"]


def test_a_parked_car_enters_once():
    parked = course((0, 300, 300), (90, 300, 300), size=CAR, hidden=(40, 70))
    passing = course((38, 60, 310), (44, 600, 310), size=CAR)
    events = events_of(BAY, [parked, passing], 90, 3)
    assert [(each.kind, each.track) for each in events] == [
        ("entered", 1),
        ("entered", 2),
        ("left", 2),
    ]


def test_an_ignored_area_hides_what_stands_in_it():
    places = Places.of(
        zones={"all": [0, 0, 640, 0, 640, 480, 0, 480]}, ignore=[[0, 0, 400, 0, 0, 400]]
    )
    objects = [course((0, 100, 100), (2, 100, 100)), course((0, 500, 300), (2, 500, 300), size=CAR)]
    assert [each.label for each in events_of(places, objects, 2)] == ["car"]


def test_places_follow_a_change_of_size():
    tracker, counter, walker = new_tracker(), Counter(GATE), course((0, 200, 300), (4, 400, 300))
    events = []
    for time in np.arange(40) / 10:
        seen = observe([walker(time)], (640, 480) if time < 1 else (1920, 1080))
        events += counter.update(tracker.update(seen, time))
    assert [(each.track, each.time) for each in events] == [(1, pytest.approx(2))]
    assert counter.places((1920, 1080)).lines[0].points == ((900, 900), (900, 225))


def test_no_event_is_dated_before_what_was_settled():
    random, counter, count = np.random.default_rng(1), Counter(BAY), 0
    times = np.arange(0, 60, 5)
    objects = [
        course(*zip(times + i, *random.normal(200, 30, (2, 12)), strict=True), hidden=(20, 22 + i))
        for i in range(4)
    ]
    for tracks in film(objects, 70, 5):
        settled, events = counter.settled, counter.update(tracks)
        assert all(settled <= each.time <= tracks.time for each in events)
        count += len(events)
    assert count > 5
    assert counter.inside() == []


def test_a_place_outside_the_frame_is_refused():
    with pytest.raises(InputError, match=r"line 'far' lies outside.*640 × 480"):
        events_of(Places.of({"far": [900, 0, 900, 400]}), [], 1)
