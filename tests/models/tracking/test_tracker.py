import pickle

import numpy as np
import pytest

from models import InputError
from models.tracking import Counter, Places
from tests.models.tracking.scenes import CAR, course, film, new_tracker, observe, standing


def numbers(frames):
    return {each.track for tracks in frames for each in tracks}


@pytest.mark.parametrize("fps", [3, 10, 30])
def test_two_who_pass_each_other_keep_their_numbers(fps):
    right = course((0, 100, 300), (8, 500, 300))
    left = course((0, 500, 296), (8, 100, 296), score=0.8, hidden=(3.6, 4.4))
    frames = film([right, left], 8, fps)
    assert {(each.track, each.score) for tracks in frames for each in tracks} == {
        (1, 0.9),
        (2, 0.8),
    }


def test_two_who_meet_unseen_and_turn_back_are_told_by_their_looks():
    west = course((0, 220, 300), (3, 295, 300), (6, 220, 300), hidden=(2.5, 3.5))
    east = course((0, 380, 300), (3, 305, 300), (6, 380, 300), hidden=(2.5, 3.5), score=0.8)
    tracker, frames = new_tracker(), []
    for time in np.arange(60) / 10:
        seen = observe([west(time), east(time)])
        frames.append(tracker.update(seen._replace(looks=np.eye(2)[: len(seen.looks)]), time))
    assert [(each.track, each.score) for each in frames[-1]] == [(1, 0.9), (2, 0.8)]


@pytest.mark.parametrize("fps", [0.02, 0.2, 0.5])
def test_a_slow_camera_keeps_a_parked_car(fps):
    frames = film([lambda _: standing(300, 100, CAR)], 6 / fps, fps)
    assert [each.track for tracks in frames for each in tracks.confirmed] == [1] * 6


def test_a_weak_detection_continues_a_track_but_starts_none():
    tracker = new_tracker()
    scores = [0.3, 0.9, 0.9, 0.9, 0.9, 0.3]
    frames = [
        tracker.update(observe([standing(99, 99, score=s)]), i / 10) for i, s in enumerate(scores)
    ]
    assert [[each.track for each in tracks] for tracks in frames] == [[], *[[1]] * 5]


def test_a_track_is_confirmed_with_all_of_its_past():
    frames = film([course((0, 100, 300), (1, 150, 300))], 0.5)
    assert [[each.time for each in tracks.confirmed] for tracks in frames] == [
        *([], [], []),
        [0, 0.1, 0.2, 0.3],
        [0.4],
    ]


def test_a_parked_car_outlasts_an_outage_and_a_walker_does_not():
    tracker = new_tracker()
    for time in range(10):
        tracker.update(observe([standing(300, 100, CAR), standing(50 + 40 * time, 400)]), time)
    tracks = tracker.update(observe([standing(300, 100, CAR), standing(450, 400)]), 3600)
    assert ([each.track for each in tracks], tracks.ended) == ([1, 3], (2,))


def test_memory_does_not_grow_with_time():
    tracker = new_tracker()
    counter, sizes = Counter(Places.of({"a": [300, 480, 300, 0]})), []
    for frame in range(600):
        seen = observe([standing(500, 100, CAR), standing(100 + frame % 40 * 10, 400)])
        counter.update(tracker.update(seen, frame / 4))
        if frame % 200 == 199:
            sizes.append(len(pickle.dumps((tracker, counter))))
    assert sizes[-1] < 1.05 * sizes[0]


@pytest.mark.parametrize("time", [4, float("nan")])
def test_time_may_not_run_back(time):
    tracker = new_tracker()
    tracker.update(observe([]), 5)
    with pytest.raises(InputError, match="time must be"):
        tracker.update(observe([]), time)
