"""Unlabelled footage as a data set: varied frames, which a better and slower model labels once."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from models.detector import Detector
from models.errors import InputError
from models.files import printable, replacing, writing
from models.training.data import LEAST_TO_SHARE
from models.training.footage import LazyFrame, choose_frames
from models.training.options import TrainingOptions
from models.training.outputs import Outputs

log = logging.getLogger(__name__)

# The long sides at which a frame is kept and labelled. Time matters little here, and detail does.
KEPT_SIDE, SEARCHED_SIDE = 1280, 800
MOST_OBJECTS = 300
# A find from this share of the teacher's threshold up to it is neither object nor background.
DOUBTFUL_SHARE = 0.4

# A frame's file name, and its COCO annotations, which lack their ids.
Labelled = tuple[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class Footage:
    """Photos and videos, and a function that goes through all their frames, each time anew."""

    files: Sequence[Path]
    frames: Callable[[], Iterable[LazyFrame]]

    def digest(self) -> str:
        """Hash each file's size and first megabyte, since the footage may run for days."""
        digest = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                digest.update(b"%d:%s" % (path.stat().st_size, file.read(2**20)))
        return digest.hexdigest()


def label_once(
    footage: Footage, count: int, name: str, load: Callable[[], Detector], options: TrainingOptions
) -> TrainingOptions:
    """Return options that train on the teacher's labels, which are made unless they are there."""
    folder = Outputs(options).frames
    validates = not (options.val or options.no_val)
    origin = {"teacher": name, "footage": footage.digest(), "frames": count, "val": validates}
    earlier = _origin(folder)
    may_replace = earlier and options.overwrite and not options.resume
    if folder.exists() and earlier != origin and not may_replace:
        advice = "give those as before, or start again with --overwrite" if earlier else "move it"
        raise InputError(f"{folder} is not from this footage, teacher and --frames: {advice}")

    if earlier == origin and (folder / "train.json").exists():
        log.info("Using the labels in %s", printable(folder))
    else:
        teacher = load()
        if not (places := choose_frames(footage.frames(), count)):
            raise InputError("--teacher needs photos or video, and there is no frame to read")
        if earlier != origin:
            _start(folder, origin)
        _write_set(_label(footage, places, teacher, folder), teacher, folder, validates)

    options = replace(options, data_by_teacher=True, val_by_teacher=validates)
    if validates and (folder / "val.json").exists():
        options = replace(options, val=folder / "val.json", val_images=folder)
    val_images = options.val_images or options.images
    return replace(options, data=folder / "train.json", images=None, val_images=val_images)


def _origin(folder: Path) -> Any:
    """It has a file of its own, since a tool that corrects the labels would drop it."""
    try:
        return json.loads((folder / "origin.json").read_bytes())
    except (OSError, ValueError):
        return None


def _start(folder: Path, origin: dict[str, Any]) -> None:
    if folder.exists():
        with writing(folder):
            shutil.rmtree(folder)
    _write_json(folder / "origin.json", origin)


def _label(footage: Footage, places: list[int], teacher: Detector, folder: Path) -> list[Labelled]:
    """Each frame's finds are saved at once, so that an interrupted run goes on where it was."""
    wanted, labelled = set(places), []
    frames = zip(range(places[-1] + 1), footage.frames(), strict=False)
    chosen = ((place, frame) for place, frame in frames if place in wanted)
    for place, frame in tqdm(chosen, "Labelling", len(places), unit="frame", mininterval=2):
        photo, finds = folder / f"{place:08d}.jpg", folder / "finds" / f"{place}.json"
        if not finds.exists():
            image = frame()
            image.thumbnail((KEPT_SIDE, KEPT_SIDE))
            with writing(photo):
                image.save(photo, quality=95)
            _write_json(finds, _annotations(teacher, image))
        labelled.append((photo.name, json.loads(finds.read_bytes())))
    return labelled


def _annotations(teacher: Detector, image: Image.Image) -> list[dict[str, Any]]:
    least = DOUBTFUL_SHARE * teacher.threshold
    return [
        {
            "category_id": teacher.classes.index(each.label) + 1,
            "bbox": [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)],
            "area": round((x2 - x1) * (y2 - y1), 2),
            "segmentation": [],
            "iscrowd": int(each.score < teacher.threshold),
            "score": each.score,
        }
        for each in teacher(image, min_score=least, max_detections=MOST_OBJECTS, size=SEARCHED_SIDE)
        for x1, y1, x2, y2 in [each.box]
    ]


def _write_set(frames: list[Labelled], teacher: Detector, folder: Path, validates: bool) -> None:
    """Neighbouring frames look alike, so it is the last tenth that validates."""
    log.info("%s labelled %d frames, in %s", teacher.name, len(frames), printable(folder))
    cut = len(frames) - len(frames) // 10
    has_objects = any(not each["iscrowd"] for _, finds in frames[cut:] for each in finds)
    if validates and has_objects and len(frames) >= LEAST_TO_SHARE:
        _write_json(folder / "val.json", _as_coco(frames[cut:], teacher))
        frames = frames[:cut]
    _write_json(folder / "train.json", _as_coco(frames, teacher))  # Last: it marks a whole set.
    shutil.rmtree(folder / "finds")


def _as_coco(frames: list[Labelled], teacher: Detector) -> dict[str, Any]:
    boxes = (each | {"image_id": i} for i, (_, finds) in enumerate(frames, 1) for each in finds)
    return {
        "info": {"description": f"Model-labelled by streetpool ({teacher.name})"},
        "licenses": [],
        "images": [{"id": i, "file_name": name} for i, (name, _) in enumerate(frames, 1)],
        "annotations": [each | {"id": i} for i, each in enumerate(boxes, 1)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(teacher.classes, 1)],
    }


def _write_json(path: Path, document: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document))
