"""Detections as JSON Lines or MOT tracks, or as COCO or YOLO labels for a person to correct.

However a run ends, closing its writer leaves the results so far in a usable file.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TextIO

from app.cli.batch.plan import Source
from app.cli.batch.progress import tell
from app.cli.batch.report import STDOUT, Report
from models.detections import Detection
from models.errors import InputError
from models.files import printable, replacing, writing
from models.tracking import Sighting

CLASSES_FILE = "classes.txt"
# COCO's own numbers for person and car.
COCO_IDS = {"pedestrian": 1, "car": 3}


@dataclass(frozen=True)
class Result:
    """The detections of a picture, or of a video's frame, whose `position` is then not empty."""

    source: Source
    size_wh: tuple[int, int]
    detections: Sequence[Detection]
    warnings: Sequence[str]
    position: dict[str, float]


class Writer(Protocol):
    takes_video: bool

    def __init__(self, out: Path | None, model: str, classes: Sequence[str]) -> None: ...

    def write(self, result: Result) -> None: ...

    def close(self) -> None: ...


class JsonLines:
    takes_video = True

    def __init__(self, out: Path | None, model: str, classes: Sequence[str]) -> None:
        self._report, self._model = Report(out), model

    def write(self, result: Result) -> None:
        width, height = result.size_wh
        line = {
            "file": str(result.source),
            **result.position,
            "image": {"width": width, "height": height},
            "model": self._model,
            "detections": list(map(self._fields, result.detections)),
            "warnings": result.warnings,
        }
        self._report.add(json.dumps(line) + "\n")

    def close(self) -> None:
        self._report.close()

    def _fields(self, each: Detection) -> dict[str, object]:
        track = {"track": each.track} if isinstance(each, Sighting) else {}
        return {"label": each.label, "score": each.score, "box": each.box._asdict(), **track}


class Mot:
    """MOTChallenge's lines: frame, track, left, top, width, height, score, class, -1, -1."""

    takes_video = True

    def __init__(self, out: Path | None, model: str, classes: Sequence[str]) -> None:
        self._report, self._classes = Report(out), list(classes)

    def write(self, result: Result) -> None:
        frame = result.position["frame"] + 1
        self._report.add("".join(f"{frame},{self._fields(each)}\n" for each in result.detections))
        self._report.warn(result.source, result.warnings)

    def close(self) -> None:
        self._report.close()

    def _fields(self, each: Detection) -> str:
        assert isinstance(each, Sighting)
        (x1, y1, x2, y2), number = each.box, self._classes.index(each.label) + 1
        return f"{each.track},{x1},{y1},{x2 - x1:.1f},{y2 - y1:.1f},{each.score},{number},-1,-1"


class Coco:
    takes_video = False

    def __init__(self, out: Path | None, model: str, classes: Sequence[str]) -> None:
        self._out, self._model = out, model
        in_sequence = {name: number for number, name in enumerate(classes, 1)}
        self._ids = COCO_IDS if in_sequence.keys() == COCO_IDS.keys() else in_sequence
        self._results: list[Result] = []

    def write(self, result: Result) -> None:
        self._results.append(result)
        _tell_warnings(result)

    def close(self) -> None:
        if not self._results:
            return
        numbered = list(enumerate(self._results, 1))
        boxes = ((number, each) for number, result in numbered for each in result.detections)
        # Releases of CVAT refuse a file without `licenses`, or a box without `segmentation`.
        document = {
            "info": {"description": f"Model-labelled by streetpool ({self._model})"},
            "licenses": [],
            "categories": [{"id": number, "name": name} for name, number in self._ids.items()],
            "images": [self._image(*each) for each in numbered],
            "annotations": [self._annotation(i, *each) for i, each in enumerate(boxes, 1)],
        }
        with _output(self._out) as stream:
            print(json.dumps(document), file=stream, flush=True)

    def _image(self, number: int, result: Result) -> dict[str, Any]:
        (width, height), name = result.size_wh, result.source.name.as_posix()
        return {"id": number, "file_name": name, "width": width, "height": height}

    def _annotation(self, number: int, image: int, detection: Detection) -> dict[str, Any]:
        x1, y1, x2, y2 = detection.box
        return {
            "id": number,
            "image_id": image,
            "category_id": self._ids[detection.label],
            "bbox": [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)],
            "area": round((x2 - x1) * (y2 - y1), 2),
            "segmentation": [],
            "iscrowd": 0,
            "score": detection.score,
        }


class Yolo:
    takes_video = False

    def __init__(self, out: Path | None, model: str, classes: Sequence[str]) -> None:
        assert out is not None
        self._classes, file = list(classes), out / CLASSES_FILE
        if not file.exists():
            with _output(file) as stream:
                print(*classes, sep="\n", file=stream)
        elif file.read_text("utf-8-sig", "replace").strip().splitlines() != self._classes:
            raise InputError(f"{printable(file)} lists other classes than the model's")

    def write(self, result: Result) -> None:
        width, height = result.size_wh
        with _output(result.source.labels) as stream:
            for each in result.detections:
                x1, y1, x2, y2 = each.box
                centre = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height
                shares = *centre, (x2 - x1) / width, (y2 - y1) / height
                print(self._classes.index(each.label), *(f"{s:.6f}" for s in shares), file=stream)
        _tell_warnings(result)

    def close(self) -> None:
        """Each file was whole as soon as it was written."""


WRITERS: dict[str, type[Writer]] = {"jsonl": JsonLines, "mot": Mot, "coco": Coco, "yolo": Yolo}


def _tell_warnings(result: Result) -> None:
    """Label files have no place for them."""
    for warning in result.warnings:
        tell(result.source.path, f"warning: {warning}")


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        with writing(STDOUT):
            yield sys.stdout
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        yield stream
