from dataclasses import replace

import numpy as np
import pytest
import torch

from models import Detector
from models.detections import SearchOptions
from models.explain import REDUCTIONS, STRONGEST, explain
from models.pictures.sources import read_picture
from models.postprocess import merge_views
from pooling import RoIPyramidPool
from tests.pictures import SAMPLE, overlaps

DOUBTFUL = SearchOptions(min_score=0.05)


@pytest.fixture(scope="module")
def picture():
    return read_picture(SAMPLE)


@pytest.mark.parametrize("tile", [False, True])
def test_each_detection_has_the_region_around_it(detector, picture, tile):
    options = replace(DOUBTFUL, tile=tile)
    detections, readings = explain(detector, picture, options)
    assert detections == detector.search(picture, options)
    assert detections
    for detection, reading in zip(detections, readings, strict=True):
        assert overlaps([detection.box], [reading.region]) > 0.1


@pytest.mark.parametrize("runtime", ["openvino", "torch"])
def test_the_heads_own_reduction_shows_what_the_head_read(detector, picture, runtime):
    detector = detector if runtime == "openvino" else Detector.load(device="cpu", runtime=runtime)
    options = detector.resolve(DOUBTFUL)
    views = detector.views(picture, options)
    (prediction,) = detector.predict(picture, views, options, keep_pooled=True)
    _, sources = merge_views(views, [prediction], picture.size_wh, detector.spec, options)
    _, readings = explain(detector, picture, options)
    assert len(sources)
    for source, reading in zip(sources, readings, strict=True):
        read = prediction.pooled.bins[source, :, reading.channel]
        shown = np.concatenate([np.ravel(grid.reduced["max"]) for grid in reading.grids])
        assert shown == pytest.approx(STRONGEST * read / read.max(), abs=0.51)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_every_reduction_agrees_with_the_pooling_library(detector, picture, name):
    _, readings = explain(detector, picture, DOUBTFUL)
    reading = next(r for r in readings if min(r.region) > 32 and r.region.x2 < 700)
    cells = torch.tensor(reading.cells, dtype=torch.float)
    whole = torch.tensor([[0.0, 0, cells.shape[1] - 1, cells.shape[0] - 1]])
    pool = RoIPyramidPool(detector.spec.config.levels, (1.0,), name).eval()
    shown = np.concatenate([np.ravel(grid.reduced[name]) for grid in reading.grids])
    assert shown == pytest.approx(pool([cells[None, None]], [whole])[0].detach().numpy(), abs=1.5)


def test_a_model_that_pools_nothing_still_detects(detector, picture):
    def backend(frames):
        return [each._replace(pooled=None) for each in detector.backend(frames)]

    backend.max_batch = backend.streams = 1
    detections, readings = explain(replace(detector, backend=backend), picture, DOUBTFUL)
    assert (detections, list(readings)) == (detector.search(picture, DOUBTFUL), [])
