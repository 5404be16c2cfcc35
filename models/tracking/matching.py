"""Which detection belongs to which track. Costs are negative logarithms of odds.

Shapes: T tracks, D detections.
"""

from collections.abc import Sequence

import lap
import numpy as np

from models.boxes import Floats
from models.tracking.appearance import unlikeness
from models.tracking.motion import surprise
from models.tracking.track import Track

# A match must cost less than this. A score of 0 would add `WEAKNESS`, and a track that is not yet
# confirmed adds `NEWNESS`, so that a hidden track gets its object back.
GATE, WEAKNESS, NEWNESS = 11.0, 8.0, 2.0
# Looks speak against a match from the distance `UNLIKE`, and for it below, with this weight.
LOOK, UNLIKE = 25.0, 0.33


def match(
    tracks: Sequence[Track], boxes: Floats, looks: Floats, labels: Sequence[str], scores: Floats
) -> dict[int, Track]:
    """Return the track of each detection that has one."""
    if not tracks or not labels:
        return {}
    costs = surprise([track.motion for track in tracks], boxes) - GATE
    costs += LOOK * (unlikeness(np.array([track.look for track in tracks]), looks) - UNLIKE)
    costs += WEAKNESS * (1 - scores)
    costs[[not track.confirmed for track in tracks]] += NEWNESS
    costs[np.array([track.label for track in tracks])[:, None] != labels] = 1
    _, _, rows = lap.lapjv(costs, extend_cost=True, cost_limit=0)
    return {i: tracks[row] for i, row in enumerate(rows) if row >= 0}
