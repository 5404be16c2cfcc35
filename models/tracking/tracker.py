"""Joining each frame's detections to tracks."""

import itertools
import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.boxes import Floats, area, intersection
from models.detections import DEFAULT_DETECTIONS, Detections, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.pictures.sources import ImageLike, read_picture
from models.spec import DEFAULT_SIZE
from models.tracking.appearance import describe
from models.tracking.matching import match
from models.tracking.places import Places, Size, foot
from models.tracking.track import Track
from models.tracking.tracks import Sighting, Tracks

# A track goes on through detections down to this share of the score that starts one.
WEAK = 0.2
# A box with this share of it inside a tracked one of its class is a part of that, and starts none.
PART = 0.6


class Observation(NamedTuple):
    """What was found in a frame, weak detections included."""

    detections: Detections
    size_wh: Size
    looks: Floats


class Tracker:
    """Follows the objects in one video. Call it with each frame in turn.

    Args:
        min_score: the score that starts a track; the model's `threshold` by default. A track
            goes on through lower scores.
        places: what stands in their `ignore` areas is not tracked.

    The other options are those of a `Detector`'s call.
    """

    def __init__(
        self,
        detector: Detector,
        *,
        min_score: float | None = None,
        labels: str | Collection[str] | None = None,
        max_detections: int = DEFAULT_DETECTIONS,
        size: int = DEFAULT_SIZE,
        tile: bool = False,
        places: Places | None = None,
    ) -> None:
        options = detector.resolve(SearchOptions(min_score, labels, max_detections, size, tile))
        assert options.min_score is not None
        assert options.labels is not None
        self.labels = tuple(options.labels)
        self._detector, self._min_score = detector, options.min_score
        self._options = replace(options, min_score=WEAK * options.min_score)
        self._ignore = places.ignore if places else ()
        self._tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._time: float | None = None
        self._period = math.inf
        self._first_wh: Size | None = None

    def __call__(self, image: ImageLike, time: float) -> Tracks:
        """Detect in a frame that was taken at `time`, in seconds, and return its tracks."""
        return self.update(self.search(image), time)

    def search(self, image: ImageLike) -> Observation:
        """Run the model. This changes nothing, so threads may search several frames at once."""
        picture = read_picture(image, self._options.long_side)
        found = self._detector.search(picture, self._options)
        if (found.scores >= self._min_score).sum() < self._options.max_detections:
            found = replace(found, warnings=())  # A cap has cut off only weak detections.
        return Observation(found, picture.size_wh, describe(picture, found.xyxy))

    def update(self, observation: Observation, time: float) -> Tracks:
        """Take the next frame's observation, or the last one again if nothing has moved."""
        if not math.isfinite(time) or (self._time is not None and time < self._time):
            raise InputError(
                f"time must be seconds that never run back; {time} follows {self._time}"
            )
        elapsed, self._time = 0 if self._time is None else time - self._time, time
        found, size_wh, looks = observation
        # Tracks live in the first frame's pixels, whatever size later frames have.
        first_wh = self._first_wh = self._first_wh or size_wh
        boxes = found.xyxy * np.tile(np.divide(first_wh, size_wh), 2)
        if self._ignore:
            feet = (foot(box, first_wh) for box in boxes.tolist())
            heeded = np.flatnonzero([not any(a.contains(f) for a in self._ignore) for f in feet])
            found, boxes, looks = found[heeded], boxes[heeded], looks[heeded]

        # An outage ends tracks, but a camera that is always slow must still keep a parked car.
        overdue, self._period = max(elapsed - self._period, 0), elapsed or self._period
        ended = tuple(track.number for track in self._tracks if track.is_lost(overdue, first_wh))
        self._tracks = [track for track in self._tracks if track.number not in ended]
        for track in self._tracks:
            track.advance(elapsed)
        owners = self._assign(found, boxes, looks, time)

        visible, confirmed = list[Sighting](), list[Sighting]()
        for i, each in enumerate(found):
            if owner := owners.get(i):
                sighting = Sighting(each.label, each.score, each.box, owner.number, time, size_wh)
                confirmed += owner.report(sighting, self._min_score)
                if max(each.score, owner.score * owner.confirmed) >= self._min_score:
                    visible.append(sighting)
        settled = min((track.born for track in self._tracks if not track.confirmed), default=time)
        return Tracks(time, size_wh, (*visible,), (*confirmed,), ended, settled, found.warnings)

    def _assign(
        self, found: Detections, boxes: Floats, looks: Floats, time: float
    ) -> dict[int, Track]:
        """Return the track, corrected or new, of each detection that gets one."""
        labels = found.labels
        owners = match(self._tracks, boxes, looks, labels, found.scores)
        covered = intersection(boxes, boxes) / area(boxes)[:, None]
        covered *= found.class_ids[:, None] == found.class_ids
        np.fill_diagonal(covered, 0)
        hidden = covered[:, list(owners)].max(1, initial=0)
        for i, track in owners.items():
            track.correct(boxes[i], looks[i], found.scores[i], 1 - hidden[i])
        for i in np.flatnonzero(found.scores >= self._min_score).tolist():
            if i not in owners and covered[i, list(owners)].max(initial=0) < PART:
                owners[i] = Track(next(self._numbers), found[i], time, boxes[i], looks[i])
                self._tracks.append(owners[i])
        return owners
