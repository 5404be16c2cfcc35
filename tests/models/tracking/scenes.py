"""Made-up scenes: objects whose feet follow given courses, as a detector would report them."""

import numpy as np

from models import Detections, Detector
from models.spec import ModelSpec
from models.tracking import Counter, Observation, Tracker

SPEC = ModelSpec()
FRAME = (640, 480)
PERSON, CAR = (30, 80), (120, 60)


def new_tracker(**options):
    return Tracker(Detector("none", SPEC, None, "cpu", "none"), **options)


def course(*stops, size=PERSON, score=0.9, hidden=(0, 0)):
    """An object that goes straight between (time, x, y) stops, and is absent outside them."""
    times, xs, ys = zip(*stops, strict=True)

    def at(time):
        if not times[0] <= time <= times[-1] or hidden[0] < time < hidden[1]:
            return None
        return standing(np.interp(time, times, xs), np.interp(time, times, ys), size, score)

    return at


def standing(x, y, size=PERSON, score=0.9):
    return x - size[0] / 2, y - size[1], x + size[0] / 2, y, score, size[0] > size[1]


def observe(objects, size_wh=FRAME):
    """All objects of a class look alike."""
    rows = np.array(sorted(filter(None, objects), key=lambda row: -row[4]), float).reshape(-1, 6)
    boxes = rows[:, :4] * np.tile(np.divide(size_wh, FRAME), 2)
    found = Detections(boxes, rows[:, 4], rows[:, 5].astype(int), SPEC.classes)
    return Observation(found, size_wh, np.eye(2)[found.class_ids])


def film(objects, seconds, fps=10, **options):
    """Return each frame's tracks."""
    tracker, times = new_tracker(**options), np.arange(round(seconds * fps)) / fps
    return [tracker.update(observe([at(t) for at in objects]), t) for t in times.tolist()]


def events_of(places, objects, seconds, fps=10):
    counter = Counter(places)
    frames = film(objects, seconds, fps, places=places)
    return [event for tracks in frames for event in counter.update(tracks)] + counter.finish()
