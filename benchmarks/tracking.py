"""Tracking and counting against true tracks, beside ByteTrack and OC-SORT on the same boxes.

    python -m benchmarks.tracking VIDEO TRUTH [--peers FOLDER]

TRUTH holds pedestrians' tracks in MOT format. The peers are those of the `trackers` package, told
the frame rate. Each runs at its defaults, and then with its thresholds at the model's own. The exit
status is 1 if a target is missed.
"""

import argparse
import itertools
import sys
import time
from collections import Counter as Multiset
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import lap
import numpy as np

from app.cli.batch.runner import shared
from app.media.pipeline import in_order
from benchmarks.clips import VIEWS, Boxes, Clip, Scene, as_array
from benchmarks.measure import CPU, describe_machine, print_table
from models import Detector
from models.boxes import iou
from models.tracking import Counter, Observation, Places, Tracker, Tracks
from models.tracking.places import Size, foot

LEAST_IDF1, LEAST_LEAD, MOST_COUNT_ERROR, MOST_ADDED_TIME = 80, 3, 0.08, 0.10
# Each peer's class, and its thresholds on a score.
PEERS = {
    "ByteTrack": ("ByteTrackTracker", ["track_activation_threshold", "high_conf_det_threshold"]),
    "OC-SORT": ("OCSORTTracker", ["high_conf_det_threshold"]),
}
LABEL, WAYS, TIMED_FRAMES = "pedestrian", ("in", "out"), 200

# Crossings by their line and direction.
Counts = Multiset[tuple[str, str]]


class Frame(NamedTuple):
    time: float
    seen: Observation
    truth: Boxes


def observe(detector: Detector, scenes: Iterable[Scene]) -> list[Frame]:
    with shared(detector) as (scheduled, threads):
        search = Tracker(scheduled).search
        return list(in_order(lambda s: Frame(s.time, search(s.image), s.truth), scenes, threads))


def idf1(found: Sequence[Boxes], frames: Sequence[Frame]) -> float:
    """Return the F1 of boxes at IoU 0.5, if a track may stand for one object (Ristani 2016)."""
    together, truth = Multiset[tuple[int, int]](), [each.truth for each in frames]
    for ours, true in zip(found, truth, strict=True):
        near = iou(as_array(ours), as_array(true)) >= 0.5
        together.update(itertools.compress(itertools.product(ours, true), near.flat))
    if not together:
        return 0
    tracks, objects = map(set, zip(*together, strict=True))
    shared = np.array([[together[a, b] for b in objects] for a in tracks], float)
    return -200 * lap.lapjv(-shared, extend_cost=True)[0] / sum(map(len, [*found, *truth]))


def peer_idf1(name: str, frames: Sequence[Frame], **options: float) -> float:
    import supervision
    import trackers

    rate = 1 / np.diff([each.time for each in frames]).mean()
    tracker, found = getattr(trackers, name)(frame_rate=rate, **options), []
    for detections in (each.seen.detections for each in frames):
        own = detections[np.array([label == LABEL for label in detections.labels], bool)]
        tracked = tracker.update(supervision.Detections(own.xyxy, confidence=own.scores))
        numbered = zip(tracked.tracker_id, tracked.xyxy, strict=True) if len(tracked) else ()
        found.append({number: box for number, box in numbered if number >= 0})
    return idf1(found, frames)


def lines_across(size_wh: Size) -> Places:
    """Return five upright and three level lines, evenly spaced."""
    width, height = size_wh
    upright = {f"x{i}": [width * i / 6, height, width * i / 6, 0] for i in range(1, 6)}
    level = {f"y{i}": [0, height * i / 4, width, height * i / 4] for i in range(1, 4)}
    return Places.of(upright | level)


def true_counts(frames: Sequence[Frame], places: Places) -> Counts:
    """Count every change of side in the true tracks, with none of the counter's caution."""
    counts, sides = Counts(), dict[tuple[int, str], str]()
    for frame, line in itertools.product(frames, places.lines):
        for track, box in frame.truth.items():
            side = "in" if line.depth(foot(box, frame.seen.size_wh)) > 0 else "out"
            counts[line.name, side] += sides.get((track, line.name), side) != side
            sides[track, line.name] = side
    return counts


def our_counts(tracked: Sequence[Tracks], places: Places) -> Counts:
    counter = Counter(places)
    events = [*itertools.chain(*map(counter.update, tracked)), *counter.finish()]
    return Counts((each.place, each.direction) for each in events if each.label == LABEL)


def measure(detector: Detector, frames: Sequence[Frame]) -> dict[str, float]:
    tracker, places = Tracker(detector), lines_across(frames[0].seen.size_wh)
    tracked = [tracker.update(each.seen, each.time) for each in frames]
    found: list[Boxes] = [{s.track: s.box for s in each if s.label == LABEL} for each in tracked]
    ours, true = our_counts(tracked, places), true_counts(frames, places)
    figures = {"IDF1": idf1(found, frames), "wrong": ((ours - true) + (true - ours)).total()}
    for way in WAYS:
        figures[way] = sum(ours[line.name, way] for line in places.lines)
        figures[f"true {way}"] = sum(true[line.name, way] for line in places.lines)
    for peer, (name, thresholds) in PEERS.items() if find_spec("trackers") else ():
        figures[peer] = peer_idf1(name, frames)
        figures[f"fitted {peer}"] = peer_idf1(
            name, frames, **dict.fromkeys(thresholds, detector.threshold)
        )
    return figures


def judge(
    detector: Detector, frames: list[Frame], step: int, least_idf1: float
) -> tuple[list[str], list[str]]:
    """Return a row of the table and the missed targets, as the mean over each first frame."""
    runs = [measure(detector, frames[first::step]) for first in range(step)]
    mean = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
    row = [f"{mean['IDF1']:.1f}"]
    row += [f"{mean[p]:.1f} ({mean[f'fitted {p}']:.1f})" if p in mean else "" for p in PEERS]
    row += [f"{mean[way]:.0f} of {mean[f'true {way}']:.0f}" for way in WAYS]
    row += [f"{100 * mean['wrong'] / (mean['true in'] + mean['true out']):.0f} %"]
    error = max(abs(mean[way] / mean[f"true {way}"] - 1) for way in WAYS)
    rivals = [mean[key] for peer in PEERS for key in (peer, f"fitted {peer}") if key in mean]
    met = {
        f"IDF1 of {least_idf1:g}": mean["IDF1"] >= least_idf1,
        f"lead of {LEAST_LEAD}": all(mean["IDF1"] >= rival + LEAST_LEAD for rival in rivals),
        f"counts within {MOST_COUNT_ERROR:.0%}": error <= MOST_COUNT_ERROR,
    }
    return row, [target for target, is_met in met.items() if not is_met]


def added_time(detector: Detector, clip: Clip) -> float:
    """Return what tracking adds to plain detection, as a share. They take turns to go first."""
    tracker, ratios = Tracker(detector), []
    for i, (seconds, image, _) in enumerate(clip.scenes(stop=TIMED_FRAMES)):
        spent = {}
        for tracks in (True, False) if i % 2 else (False, True):
            began = time.perf_counter()
            tracker(image, seconds) if tracks else detector(image)
            spent[tracks] = time.perf_counter() - began
        ratios.append(spent[True] / spent[False])
    return float(np.median(ratios)) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--model", default="small")
    parser.add_argument("--peers", help="a folder that `trackers` is installed in")
    parser.add_argument("--views", nargs="*", choices=VIEWS, default=list(VIEWS))
    parser.add_argument("--least-idf1", type=float, default=LEAST_IDF1, help="for the clip itself")
    options = parser.parse_args()
    sys.path += [options.peers] if options.peers else []
    if not find_spec("trackers"):
        print("The peers are left out: pip install trackers, and name its folder with --peers.")

    detector, clip = Detector.load(options.model, device="cpu"), Clip(options.video, options.truth)
    print(describe_machine(CPU, ["openvino", "numpy"]), end="\n\n")
    added, rows = added_time(detector, clip), []
    print(f"Tracking adds {added:.1%} to a frame's time.", end="\n\n", flush=True)
    missed = [f"at most {MOST_ADDED_TIME:.0%} more time"] if added > MOST_ADDED_TIME else []
    for view in options.views:
        frames = observe(detector, VIEWS[view](clip))
        for name, step in (view, 1), (f"{view}, every third frame", 3):
            least = options.least_idf1 if name == "as filmed" else 0
            row, misses = judge(detector, frames, step, least)
            rows.append([name, *row])
            missed += [f"{name}: {target}" for target in misses]
    print_table(["view", "IDF1", *PEERS, *WAYS, "error by line"], rows)
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)


if __name__ == "__main__":
    main()
