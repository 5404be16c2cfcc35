"""Unlabelled footage as a data set: varied frames, which a better and slower model labels once."""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from models.detections import Detections
from models.detector import Detector
from models.errors import InputError
from models.files import printable, writing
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

Labelled = tuple[str, Detections]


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
    if not folder.exists():
        _write_set(footage, count, load(), folder, origin)
    elif (earlier := _origin(folder)) == origin:
        log.info("Using the labels in %s", printable(folder))
    elif earlier and options.overwrite and not options.resume:
        _write_set(footage, count, load(), folder, origin)
    else:
        advice = "give those as before, or start again with --overwrite" if earlier else "move it"
        raise InputError(f"{folder} is not from this footage, teacher and --frames: {advice}")
    if (folder / "val.json").exists():
        options = replace(options, val=folder / "val.json", val_images=folder)
    return replace(options, data=folder / "train.json", images=None)


def _write_set(
    footage: Footage, count: int, teacher: Detector, folder: Path, origin: dict[str, Any]
) -> None:
    if not (places := choose_frames(footage.frames(), count)):
        raise InputError("--teacher needs photos or video, and there is no frame to read")
    with writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            (new := Path(scratch, "frames")).mkdir()
            labelled = _label(footage, places, teacher, new)
            parts = _split(labelled, teacher.threshold) if origin["val"] else {"train": labelled}
            for part, frames in parts.items():
                (new / f"{part}.json").write_text(json.dumps(_as_coco(frames, teacher, origin)))
            if folder.exists():
                shutil.rmtree(folder)
            new.rename(folder)
    log.info("%s labelled %d frames, in %s", teacher.name, len(labelled), printable(folder))


def _label(footage: Footage, places: list[int], teacher: Detector, folder: Path) -> list[Labelled]:
    wanted, labelled = set(places), []
    frames = zip(range(places[-1] + 1), footage.frames(), strict=False)
    chosen = ((place, frame) for place, frame in frames if place in wanted)
    least = DOUBTFUL_SHARE * teacher.threshold
    for place, frame in tqdm(chosen, "Labelling", len(places), unit="frame", mininterval=2):
        name, image = f"{place:08d}.jpg", frame()
        image.thumbnail((KEPT_SIDE, KEPT_SIDE))
        image.save(folder / name, quality=95)
        found = teacher(image, min_score=least, max_detections=MOST_OBJECTS, size=SEARCHED_SIDE)
        labelled.append((name, found))
    return labelled


def _split(frames: list[Labelled], threshold: float) -> dict[str, list[Labelled]]:
    """Neighbouring frames look alike, so it is the last tenth that validates."""
    cut = len(frames) - len(frames) // 10
    has_objects = any((found.scores >= threshold).any() for _, found in frames[cut:])
    if has_objects and len(frames) >= LEAST_TO_SHARE:
        return {"train": frames[:cut], "val": frames[cut:]}
    return {"train": frames}


def _as_coco(frames: list[Labelled], teacher: Detector, origin: dict[str, Any]) -> dict[str, Any]:
    annotations = [
        {
            "image_id": image,
            "category_id": teacher.classes.index(each.label) + 1,
            "bbox": [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)],
            "area": round((x2 - x1) * (y2 - y1), 2),
            "iscrowd": int(each.score < teacher.threshold),
            "score": each.score,
        }
        for image, (_, found) in enumerate(frames, 1)
        for each in found
        for x1, y1, x2, y2 in [each.box]
    ]
    return {
        "info": {"description": f"Model-labelled by streetpool ({teacher.name})", "origin": origin},
        "images": [{"id": i, "file_name": name} for i, (name, _) in enumerate(frames, 1)],
        "annotations": [each | {"id": i} for i, each in enumerate(annotations, 1)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(teacher.classes, 1)],
    }


def _origin(folder: Path) -> Any:
    try:
        return json.loads((folder / "train.json").read_bytes())["info"]["origin"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
