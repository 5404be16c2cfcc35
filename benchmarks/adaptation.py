"""`python -m benchmarks.adaptation CLIP TRACKS DEV_JSON`: what `train --teacher` gains and costs.

`small` learns from the clip's first 60 %, without its labels. It is scored on the last 30 %,
against the people in TRACKS (MOT's format) and against the teacher's, and on the dev set. The
teacher's own score on those frames shows how much there was to learn. Other options go to `train`.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from app import cli
from app.media.video import open_video
from benchmarks.measure import print_table
from models import Detector
from models.datasets import Dataset, Photo, read_dataset
from models.detections import Detections, SearchOptions
from models.evaluation import evaluate
from models.evaluation.metrics import coco_scores
from models.spec import DEFAULT_SIZE, STREET_CLASSES
from models.training.teacher import SEARCHED_SIDE

LEARNT_UNTIL, SCORED_FROM = 0.6, 0.7
# Neighbouring frames add little, so one in this many is used.
STRIDE = 4
# People who draw tracks may not follow arms and legs, so pedestrian benchmarks give every box one
# shape before matching (Dollar et al. 2012).
WIDTH_TO_HEIGHT = 0.41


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
    return of_people(path, image.size, boxes)


def of_people(path: Path, size_wh: tuple[int, int], boxes: np.ndarray) -> Photo:
    return Photo(path, size_wh, boxes, np.zeros(len(boxes), int), np.zeros(len(boxes), bool))


def people(detector: Detector, later: Dataset, size: int = DEFAULT_SIZE) -> list[Detections]:
    options = SearchOptions(0, later.classes, size=size)
    return [detector.search(photo.read(size), options) for photo in later.photos]


def one_shape(boxes: np.ndarray) -> np.ndarray:
    """Keep each box's centre and height, and set its width by `WIDTH_TO_HEIGHT`."""
    left, top, right, bottom = boxes.T
    centre, half = (left + right) / 2, WIDTH_TO_HEIGHT * (bottom - top) / 2
    return np.stack([centre - half, top, centre + half, bottom], 1)


def on_clip(
    found: list[Detections], threshold: float, drawn: Sequence[Photo], taught: Sequence[Photo]
) -> list[str]:
    def score(photos: Sequence[Photo], finds: list[Detections]) -> dict[str, float | None]:
        ap, ranks = coco_scores(list(zip(photos, finds, strict=True)), ["pedestrian"])["pedestrian"]
        return ap | ranks.at(threshold)

    plain = score(drawn, found)
    shaped = score(
        [replace(photo, boxes=one_shape(photo.boxes)) for photo in drawn],
        [replace(each, xyxy=one_shape(each.xyxy)) for each in found],
    )
    figures = plain["AP"], plain["AP50"], shaped["AP"], score(taught, found)["AP"]
    return [f"{plain['precision']:.1f} / {plain['recall']:.1f}", *(f"{f:.1f}" for f in figures)]


def on_dev(detector: Detector, dev: Dataset) -> str:
    return " / ".join(f"{each['AP']:.1f}" for each in evaluate(detector, dev).classes.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("clip", "tracks", "dev"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--teacher", default="large")
    parser.add_argument("--frames", default="100")
    given, for_training = parser.parse_known_args()
    dev = read_dataset(given.dev, classes=STREET_CLASSES)
    with tempfile.TemporaryDirectory() as earlier, tempfile.TemporaryDirectory() as rest:
        later = split(given.clip, given.tracks, Path(earlier), Path(rest))
        out = str(Path(rest, "adapted.safetensors"))
        labelling = "--teacher", given.teacher, "--frames", given.frames
        cli.main(["train", earlier, "--from", "small", "--out", out, *labelling, *for_training])
        teacher = Detector.load(given.teacher)
        lessons = people(teacher, later, SEARCHED_SIDE)
        taught = [
            of_people(photo.path, photo.size_wh, each.xyxy[each.scores >= teacher.threshold])
            for photo, each in zip(later.photos, lessons, strict=True)
        ]
        truths = later.photos, taught
        students = {"`small`": Detector.load("small"), "adapted": Detector.load(out)}
        rows = [
            [name, *on_clip(people(each, later), each.threshold, *truths), on_dev(each, dev)]
            for name, each in students.items()
        ]
        rows.append(["its teacher", *on_clip(lessons, teacher.threshold, *truths)[:-1], "", ""])
    header = "AP", "AP50", "AP with one shape", "AP against the teacher", "AP on dev"
    print_table([f"{len(later.photos)} later frames", "precision / recall", *header], rows)


if __name__ == "__main__":
    main()
