"""Detections as JSON Lines, or as COCO or YOLO labels for a person to correct."""

import functools
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from app.cli.plan import CLASSES_FILE, Plan, Source
from app.http.schemas import plain
from models.detections import Detection
from models.files import replacing
from models.pictures.decoding import Picture
from models.spec import STREET_CLASSES

# COCO's own numbers for person and car.
COCO_IDS = {"pedestrian": 1, "car": 3}


@dataclass(frozen=True)
class Result:
    """The detections of a picture, or of a video's frame, whose `position` is then not empty."""

    source: Source
    picture: Picture
    detections: list[Detection]
    position: dict[str, float | None]


Write = Callable[[Result], None]


@contextmanager
def jsonl(plan: Plan, model: str) -> Iterator[Write]:
    """Lines go straight to the file, so an interrupted run keeps them."""

    @functools.cache
    def opened() -> TextIO:
        if plan.out is None:
            return sys.stdout
        plan.out.parent.mkdir(parents=True, exist_ok=True)
        return files.enter_context(plan.out.open("w", encoding="utf-8"))

    def write(result: Result) -> None:
        width, height = result.picture.size_wh
        line = {
            "file": str(result.source.path),
            **result.position,
            "image": {"width": width, "height": height},
            "model": model,
            "detections": [plain(each) for each in result.detections],
            "warnings": result.picture.warnings,
        }
        tqdm.write(json.dumps(line), opened())
        opened().flush()

    with ExitStack() as files:
        yield write


@contextmanager
def coco(plan: Plan, model: str) -> Iterator[Write]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []

    def write(result: Result) -> None:
        (width, height), name = result.picture.size_wh, result.source.name.as_posix()
        images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
        for each in result.detections:
            x1, y1, x2, y2 = each.box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": len(images),
                    "category_id": COCO_IDS[each.label],
                    "bbox": [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": 0,
                    "score": each.score,
                }
            )

    yield write
    if not images:
        return
    with _output(plan.out) as stream:
        document = {
            "info": {"description": f"Model-labelled by streetpool ({model})"},
            "images": images,
            "annotations": annotations,
            "categories": [{"id": number, "name": name} for name, number in COCO_IDS.items()],
        }
        print(json.dumps(document), file=stream)


@contextmanager
def yolo(plan: Plan, model: str) -> Iterator[Write]:
    def write(result: Result) -> None:
        width, height = result.picture.size_wh
        with _output(result.source.labels) as stream:
            for each in result.detections:
                x1, y1, x2, y2 = each.box
                centre = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height
                shares = *centre, (x2 - x1) / width, (y2 - y1) / height
                print(STREET_CLASSES.index(each.label), *(f"{s:.6f}" for s in shares), file=stream)

    assert plan.out is not None
    with _output(plan.out / CLASSES_FILE) as stream:
        print(*STREET_CLASSES, sep="\n", file=stream)
    yield write


WRITERS = {"jsonl": jsonl, "coco": coco, "yolo": yolo}


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        yield stream
