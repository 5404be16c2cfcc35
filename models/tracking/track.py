"""One track's life: new, confirmed, hidden and lost."""

from models.boxes import Floats
from models.detections import Detection
from models.tracking.motion import Motion
from models.tracking.places import Size
from models.tracking.tracks import Sighting

# A new track can be confirmed at this age in seconds. It is dropped once it has been unseen for
# `NEW_PATIENCE`, or unconfirmed for `PATIENCE`.
CONFIRMATION, NEW_PATIENCE = 0.25, 0.3
# A hidden track is awaited for this many seconds, or as long as it had stood still, up to a limit.
PATIENCE, LONGEST_PATIENCE = 4.0, 120.0
# An object stands still while it keeps within this share of its size.
STILL = 0.25
# The seconds over which a track's look and its score are averaged.
LOOK_MEMORY, SCORE_MEMORY = 4.0, 1.0


class Track:
    """Its `score` is a running mean of its detections', and `unseen` is in seconds."""

    def __init__(
        self, number: int, first: Detection, time: float, box: Floats, look: Floats
    ) -> None:
        self.number, self.label, self.born = number, first.label, time
        self.motion, self.look, self.score = Motion(box), look, first.score
        self.confirmed, self.unseen = False, 0.0
        self._age = self._elapsed = self._looked = self._stood = 0.0
        self._spot = box
        self._waiting: list[Sighting] = []

    def is_lost(self, overdue: float, size_wh: Size) -> bool:
        """Tell whether to give up, at a frame that comes `overdue` seconds later than usual."""
        if not self.confirmed:
            return self.unseen > NEW_PATIENCE or self._age + overdue > PATIENCE
        if self._stood > PATIENCE:  # Time without frames is no sign that it has gone.
            return self.unseen > min(self._stood, LONGEST_PATIENCE)
        x, y = self.motion.position[:2]
        has_left = self.unseen > NEW_PATIENCE and not (
            0 <= x <= size_wh[0] and 0 <= y <= size_wh[1]
        )
        return has_left or self.unseen + overdue > PATIENCE

    def advance(self, elapsed: float) -> None:
        self._elapsed = min(elapsed, PATIENCE)
        self._age += self._elapsed
        self.unseen += self._elapsed
        if self.unseen < PATIENCE:
            self.motion.advance(self._elapsed)
        else:  # It is parked, and must not spread until it takes over a passer-by.
            self.motion = Motion(self._spot)

    def correct(self, box: Floats, look: Floats, score: float, clearness: float) -> None:
        """Take a detection, of which the share `clearness` overlaps no other."""
        self.motion.correct(box)
        self._stood, self.unseen = self._stood + self.unseen, 0
        if abs(self.motion.box - self._spot).mean() > STILL * self.motion.size:
            self._spot, self._stood = self.motion.box, 0
        if weight := self._elapsed * clearness**2 * score:
            self._looked = min(self._looked + weight, LOOK_MEMORY)
            self.look = self.look + (look - self.look) * (weight / (self._looked + weight))
            self.score += (
                (score - self.score)
                * self._elapsed
                / (min(self._age, SCORE_MEMORY) + self._elapsed)
            )

    def report(self, sighting: Sighting, min_score: float) -> list[Sighting]:
        """Return the sightings that may now be counted."""
        self._waiting.append(sighting)
        self.confirmed |= min(self.score, sighting.score) >= min_score and self._age >= CONFIRMATION
        if not self.confirmed:
            return []
        released, self._waiting = self._waiting, []
        return released
