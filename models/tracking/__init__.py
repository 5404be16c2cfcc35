"""Following objects through video, and counting them at lines and in zones.

`tracker` joins each frame's detections to tracks, by their `motion` and `appearance`. `counter`
takes their smoothed `paths` past the `places`, where `visits` give the events that `tally` sums.
"""

from models.tracking.counter import Counter
from models.tracking.places import Line, Places, Zone
from models.tracking.tally import Row, Tally, as_csv
from models.tracking.tracker import Observation, Tracker
from models.tracking.tracks import Sighting, Tracks
from models.tracking.visits import Event

__all__ = [
    "Counter",
    "Event",
    "Line",
    "Observation",
    "Places",
    "Row",
    "Sighting",
    "Tally",
    "Tracker",
    "Tracks",
    "Zone",
    "as_csv",
]
