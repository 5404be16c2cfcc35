"""`python -m benchmarks.accuracy DATA...`: AP beside YOLO11n, in each form of a model."""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from benchmarks.mosaics import mosaics
from benchmarks.peers import Yolo, add_yolo_option
from models import Detections, Detector
from models.checkpoint import PRESETS, Checkpoint
from models.datasets import Dataset, Photo, read_dataset
from models.detections import SearchOptions
from models.evaluation import evaluate, without_head
from models.evaluation.metrics import coco_scores
from models.export.onnx import export_onnx
from models.pictures.decoding import Picture
from models.spec import DEFAULT_SIZE, STREET_CLASSES

Search = Callable[[Picture], Detections]
EVERYTHING = SearchOptions(min_score=0)
FORMS = "int8", "fp32", "onnx", "proposals"


def in_form(model: str, form: str) -> Search:
    if form == "onnx":
        return in_onnx_runtime(Checkpoint.load(model))
    detector = Detector.load(model, device="cpu", runtime="torch" if form == "fp32" else "openvino")
    detector = without_head(detector) if form == "proposals" else detector
    return lambda picture: detector.search(picture, EVERYTHING)


def in_onnx_runtime(checkpoint: Checkpoint) -> Search:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(export_onnx(checkpoint, EVERYTHING, None))

    def search(picture: Picture) -> Detections:
        boxes, scores, class_ids = session.run(None, {"image": np.asarray(picture.image)[None]})
        scale = np.divide(picture.size_wh * 2, picture.image.size * 2)
        return Detections(boxes * scale, scores, class_ids, checkpoint.spec.classes)

    return search


def contenders(options: argparse.Namespace) -> Iterator[tuple[str, Search]]:
    for model in options.models:
        for form in options.forms:
            yield f"{Path(model).stem}, {form}", in_form(model, form)
    if options.yolo:
        peer = Yolo(options.yolo)
        yield "YOLO11n, int8", lambda picture: peer.search(picture, min_score=0.001)


def average_precision(search: Search, photos: Sequence[Photo]) -> list[str]:
    results = [(photo, search(photo.read(DEFAULT_SIZE))) for photo in photos]
    scores = coco_scores(results, STREET_CLASSES).values()
    return [" / ".join(f"{ap[name]:.1f}" for ap, _ in scores) for name in ("AP", "AP50")]


def tiling(model: str, photos: Sequence[Photo]) -> None:
    detector, rows = Detector.load(model), []
    with tempfile.TemporaryDirectory() as folder:
        frames = Dataset(list(mosaics(photos, Path(folder))), STREET_CLASSES)
        for tile in (False, True):
            for name, figures in evaluate(detector, frames, tile=tile).classes.items():
                cells = (f"{figures[each]:.1f}" for each in ("recall", "precision", "AP50"))
                rows.append([name, tile, *cells])
    print_table([f"{detector.name} on 4K frames", "tile", "recall", "precision", "AP50"], rows)


def main(options: argparse.Namespace) -> None:
    sets = [read_dataset(each, classes=STREET_CLASSES).photos for each in options.data]
    rows = [
        [name, *(cell for photos in sets for cell in average_precision(search, photos))]
        for name, search in contenders(options)
    ]
    columns = [f"{each.stem} {name}" for each in options.data for name in ("AP", "AP50")]
    print_table([" / ".join(STREET_CLASSES), *columns], rows)
    if options.tiling:
        tiling(options.models[0], sets[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="COCO files, such as the dev set's")
    parser.add_argument("--models", nargs="*", default=list(PRESETS))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS[:1])
    parser.add_argument("--tiling", action="store_true", help="also on mosaics of the first set")
    add_yolo_option(parser)
    main(parser.parse_args())
