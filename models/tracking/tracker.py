"""Joining each frame's detections to tracks."""

import itertools
import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import lap
import numpy as np

from models.boxes import Floats
from models.detections import DEFAULT_DETECTIONS, Detections, SearchOptions
from models.detector import Detector
from models.errors import InputError
from models.pictures.decoding import Picture
from models.pictures.sources import ImageLike, read_picture
from models.spec import DEFAULT_SIZE
from models.tracking.motion import Motion, surprise
from models.tracking.places import Places, Size, foot, resized
from models.tracking.tracks import Sighting, Tracks

# A track goes on through detections down to this share of the score that starts one.
WEAK = 0.2
# The most that a match may cost, in negative log-likelihood, with a sure and with a weak detection.
GATE, WEAK_GATE = 14.0, 7.0
# A new track is confirmed by a sure detection this many seconds later, and dropped if it stays
# unseen for `NEW_PATIENCE` or unconfirmed for `PATIENCE`.
CONFIRMATION, NEW_PATIENCE = 0.25, 0.5
# A hidden track is awaited for this many seconds, or as long as it had stood still, up to a limit.
PATIENCE, LONGEST_PATIENCE = 3.0, 120.0


class Observation(NamedTuple):
    """What was found in a frame, weak detections included."""

    detections: Detections
    size_wh: Size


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
        self._places = places or Places()
        self._tracks: list[_Track] = []
        self._numbers = itertools.count(1)
        self._time: float | None = None
        self._first_wh: Size | None = None

    def __call__(self, image: ImageLike, time: float) -> Tracks:
        """Detect in a frame that was taken at `time`, in seconds, and return its tracks."""
        return self.update(self.search(image), time)

    def search(self, image: ImageLike) -> Observation:
        """Run the model. This changes nothing, so threads may search several frames at once."""
        picture: Picture = read_picture(image, self._options.long_side)
        return Observation(self._detector.search(picture, self._options), picture.size_wh)

    def update(self, observation: Observation, time: float) -> Tracks:
        """Take the next frame's observation, or the last one again if nothing has moved."""
        if not math.isfinite(time) or (self._time is not None and time < self._time):
            raise InputError(
                f"time must be seconds that never run back; {time} follows {self._time}"
            )
        elapsed, self._time = 0 if self._time is None else time - self._time, time
        size_wh = observation.size_wh
        first_wh = self._first_wh = self._first_wh or size_wh
        found = observation.detections
        boxes = found.xyxy * np.tile(np.divide(first_wh, size_wh), 2)
        heeded = [
            not any(area.contains(foot(box, first_wh)) for area in self._places.ignore)
            for box in boxes.tolist()
        ]
        found, boxes = found[np.array(heeded, bool)], boxes[heeded]

        ended = [track.number for track in self._tracks if track.is_lost(elapsed)]
        self._tracks = [track for track in self._tracks if track.number not in ended]
        for track in self._tracks:
            track.advance(elapsed)
        owners = self._match(found, boxes)
        visible, confirmed = [], []
        for i, each in enumerate(found):
            sure = each.score >= self._min_score
            if i not in owners and sure:
                owners[i] = _Track(next(self._numbers), each.label, boxes[i], time)
                self._tracks.append(owners[i])
            elif i in owners:
                owners[i].motion.correct(boxes[i])
            if i in owners:
                visible.append(Sighting(each.label, each.score, each.box, owners[i].number, time))
                own = replace(visible[-1], box=resized(each.box, size_wh, first_wh))
                confirmed += owners[i].see(own, sure)
        confirmed = [replace(each, box=resized(each.box, first_wh, size_wh)) for each in confirmed]
        settled = min((track.born for track in self._tracks if not track.confirmed), default=time)
        return Tracks(time, size_wh, (*visible,), (*confirmed,), (*ended,), settled, found.warnings)

    def _match(self, found: Detections, boxes: Floats) -> dict[int, "_Track"]:
        """Return the track of each detection that has one."""
        if not self._tracks or not len(found):
            return {}
        costs = surprise([track.motion for track in self._tracks], boxes)
        costs -= np.where(found.scores >= self._min_score, GATE, WEAK_GATE)
        costs[np.array([track.label for track in self._tracks])[:, None] != found.labels] = 1
        _, _, rows = lap.lapjv(costs, extend_cost=True, cost_limit=0)
        return {i: self._tracks[row] for i, row in enumerate(rows) if row >= 0}


class _Track:
    def __init__(self, number: int, label: str, box: Floats, time: float) -> None:
        self.number, self.label, self.born, self.motion = number, label, time, Motion(box)
        self.confirmed = False
        self._waiting: list[Sighting] = []
        self._age = self._unseen = self._stood = 0.0
        self._spot, self._arrived = self.motion.position[:2], time

    def is_lost(self, elapsed: float) -> bool:
        if not self.confirmed:
            return self._unseen > NEW_PATIENCE or max(self._age, elapsed) > PATIENCE
        if self._stood > PATIENCE:
            return self._unseen > min(self._stood, LONGEST_PATIENCE)
        return self._unseen + elapsed > PATIENCE

    def advance(self, elapsed: float) -> None:
        elapsed = min(elapsed, PATIENCE)
        self._age += elapsed
        if self._stood <= PATIENCE or not self._unseen:
            self.motion.advance(elapsed)
        self._unseen += elapsed

    def see(self, sighting: Sighting, sure: bool) -> list[Sighting]:
        """Return the sightings that may now be counted."""
        if math.dist(self.motion.position[:2], self._spot) > self.motion.size / 4:
            self._spot, self._arrived = self.motion.position[:2], sighting.time
        self._unseen, self._stood = 0, sighting.time - self._arrived
        self._waiting.append(sighting)
        self.confirmed |= sure and self._age >= CONFIRMATION
        if not self.confirmed:
            return []
        released, self._waiting = self._waiting, []
        return released
