import pytest
import torch

from models.datasets import read_dataset
from models.training.crops import Crops


def test_cached_photos_give_the_same_crops(shapes):
    cached, uncached = (Crops(read_dataset(shapes), 96, [0], room) for room in (2**30, 0))
    for _ in range(2):
        assert torch.equal(cached[0, 0, 8].pixels, uncached[0, 0, 8].pixels)


def test_crops_for_detr_have_no_padding(shapes, monkeypatch):
    monkeypatch.setattr("models.training.crops.distort", lambda each, _: each.point(lambda _: 0))
    assert not Crops(read_dataset(shapes), 416, [0], 2**30, as_served=True)[0, 0, 24].pixels.any()


@pytest.mark.parametrize("as_served", [False, True])
def test_boxes_follow_their_objects_into_the_crops(shapes, monkeypatch, as_served):
    monkeypatch.setattr("models.training.crops.distort", lambda picture, _: picture)
    crops, checked = Crops(read_dataset(shapes), 96, [0], 2**30, as_served), 0
    for step in range(8):
        batch = crops[step, 0, 8]
        for box, label, _, crop in zip(*batch.truth, strict=True):
            x1, y1, x2, y2 = box.round().int().tolist()
            inside = batch.pixels[crop, y1 + 2 : max(y2 - 2, 0), x1 + 2 : max(x2 - 2, 0)]
            assert (inside[..., 2 * label] > 240).all()
            checked += inside.numel() > 0
    assert checked > 50
