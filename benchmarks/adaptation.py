"""`python -m benchmarks.adaptation CLIP TRACKS DEV_JSON`: what `train --teacher` gains and costs.

`small` learns from the clip's first 60 %, without its labels. It is scored on the last 30 %,
against the people in TRACKS (MOT's format), and on the dev set. The teacher's own score on those
frames shows how much there was to learn.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from app import cli
from app.media.video import open_video
from benchmarks.measure import print_table
from models import Detector
from models.datasets import Dataset, Photo, read_dataset
from models.evaluation import evaluate
from models.spec import DEFAULT_SIZE, STREET_CLASSES
from models.training.teacher import SEARCHED_SIDE

LEARNT_UNTIL, SCORED_FROM = 0.6, 0.7
# Neighbouring frames add little, so one in this many is used.
STRIDE = 4


def split(clip: Path, tracks: Path, earlier: Path, later: Path) -> Dataset:
    """Save the clip's frames in the two folders, and return the later ones with their people."""
    rows, photos = np.loadtxt(tracks, delimiter=",", usecols=(0, 2, 3, 4, 5)), []
    with open_video(clip) as video:
        for frame in (each for each in video if each.index % STRIDE == 0):
            share, name = frame.index / rows[:, 0].max(), f"{frame.index:06d}.jpg"
            if share < LEARNT_UNTIL:
                frame.render().save(earlier / name, quality=95)
            elif share >= SCORED_FROM:
                photos.append(labelled(frame.render(), later / name, rows, frame.index + 1))
    return Dataset(photos, ("pedestrian",))


def labelled(image: Image.Image, path: Path, rows: np.ndarray, number: int) -> Photo:
    image.save(path, quality=95)
    corners, sizes = np.hsplit(rows[rows[:, 0] == number, 1:], 2)
    boxes = np.hstack([corners, corners + sizes]).clip(0, image.size * 2)
    return Photo(path, image.size, boxes, np.zeros(len(boxes), int), np.zeros(len(boxes), bool))


def on_clip(detector: Detector, later: Dataset, size: int = DEFAULT_SIZE) -> list[str]:
    people = evaluate(detector, later, size=size).classes["pedestrian"]
    return [f"{people[name]:.1f}" for name in ("AP", "AP50", "precision", "recall")]


def scores(model: str, later: Dataset, dev: Dataset) -> list[str]:
    detector = Detector.load(model)
    elsewhere = evaluate(detector, dev).classes.values()
    return [*on_clip(detector, later), " / ".join(f"{each['AP']:.1f}" for each in elsewhere)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("clip", "tracks", "dev"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--teacher", default="large")
    parser.add_argument("--frames", default="100")
    parser.add_argument("--steps", default="300")
    given = parser.parse_args()
    dev = read_dataset(given.dev, classes=STREET_CLASSES)
    with tempfile.TemporaryDirectory() as earlier, tempfile.TemporaryDirectory() as rest:
        later = split(given.clip, given.tracks, Path(earlier), Path(rest))
        out = str(Path(rest, "adapted.safetensors"))
        budget = "--teacher", given.teacher, "--frames", given.frames, "--steps", given.steps
        cli.main(["train", earlier, "--from", "small", "--out", out, *budget])
        rows = [
            ["`small`", *scores("small", later, dev)],
            ["`small`, adapted", *scores(out, later, dev)],
            ["the teacher", *on_clip(Detector.load(given.teacher), later, SEARCHED_SIDE), ""],
        ]
    header = f"AP on {len(later.photos)} later frames", "AP50", "precision", "recall", "AP on dev"
    print_table(["model", *header], rows)


if __name__ == "__main__":
    main()
