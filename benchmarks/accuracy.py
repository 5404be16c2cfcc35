"""`python -m benchmarks.accuracy DEV_JSON`: what int8 costs, what tiling adds, and DETR alone."""

import argparse
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from models.network.detr import Detr
from models.quantize import mark_for_int8
from models.runtime import CompiledForImages
from PIL import Image
from torchvision.ops import box_convert

from benchmarks.measure import print_table
from models import Box, Detection, Detector
from models.checkpoint import PRESETS, Checkpoint
from models.datasets import Dataset, Photo, read_dataset
from models.evaluation import evaluate
from models.evaluation.metrics import coco_scores
from models.hardware import usable_cores
from models.pictures.decoding import fit, read_picture
from models.spec import DEFAULT_SIZE, PADDING

FRAME_WH, CELL_WH, FRAMES = (3840, 2160), (640, 540), 8


def runtimes(photos: Sequence[Photo]) -> None:
    rows = []
    for model, runtime in itertools.product(PRESETS, ("openvino", "torch")):
        report = evaluate(
            Detector.load(model, device="cpu", runtime=runtime), Dataset(photos, CLASSES)
        )
        rows.append([model, runtime, *(f"{each['AP']:.1f}" for each in report.classes.values())])
    print_table(["AP", "runtime", *CLASSES], rows)


def detr_alone(photos: Sequence[Photo]) -> None:
    """Score all of DETR's queries, unpadded and without NMS as it is meant to run, in int8."""
    detr = Detr()
    mark_for_int8(detr, Checkpoint.load("large").ranges)
    compiled, results = CompiledForImages(detr, usable_cores()), []
    for photo in photos:
        size = fit(photo.size_wh, DEFAULT_SIZE)
        image = read_picture(photo.path).image.resize(size, Image.Resampling.BILINEAR)
        chances, boxes = compiled(torch.tensor(np.array(image))[None])[0][0, :, :6].split([2, 4], 1)
        boxes = box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1) * torch.tensor(photo.size_wh * 2)
        found = [
            Detection(label, score, Box(*box))
            for box, scores in zip(boxes.tolist(), chances.tolist(), strict=True)
            for label, score in zip(CLASSES, scores, strict=True)
        ]
        results.append((photo, found))
    scores = coco_scores(results, CLASSES)
    print_table(
        ["", *scores], [["DETR alone, AP", *(f"{ap['AP']:.1f}" for ap, _ in scores.values())]]
    )


def mosaics(photos: Sequence[Photo], folder: Path) -> Iterator[Photo]:
    """Yield 4K frames, each a grid of photos at their own size."""
    fitting = (each for each in photos if np.less_equal(each.size_wh, CELL_WH).all())
    across, down = (range(0, FRAME_WH[axis], CELL_WH[axis]) for axis in (0, 1))
    for i in range(FRAMES):
        frame, parts = Image.new("RGB", FRAME_WH, PADDING), []
        for corner, photo in zip([(x, y) for y in down for x in across], fitting, strict=False):
            frame.paste(read_picture(photo.path).image, corner)
            parts.append((photo.boxes + corner * 2, photo.labels, photo.ignored))
        frame.save(path := folder / f"{i}.jpg", quality=95)
        yield Photo(path, FRAME_WH, *map(np.concatenate, zip(*parts, strict=True)))


def tiling(photos: Sequence[Photo]) -> None:
    detector, rows = Detector.load("small"), []
    with tempfile.TemporaryDirectory() as folder:
        frames = Dataset(list(mosaics(photos, Path(folder))), CLASSES)
        for tile in (False, True):
            for name, figures in evaluate(detector, frames, tile=tile).classes.items():
                cells = (f"{figures[each]:.1f}" for each in ("recall", "precision", "AP50"))
                rows.append([name, tile, *cells])
    print_table(["small on 4K frames", "tile", "recall", "precision", "AP50"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the dev set's COCO file")
    labelled = read_dataset(parser.parse_args().data, classes=CLASSES).photos
    torch.set_num_threads(1)
    tiling(labelled)
    detr_alone(labelled)
    runtimes(labelled)
