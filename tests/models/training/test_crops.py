import numpy as np
import pytest
import torch
from PIL import Image

from models.datasets import Dataset, Photo, read_dataset
from models.training.crops import BLENDED_SHARE, Crops
from models.training.distort import _turn_hues


def test_cached_photos_give_the_same_crops(shapes):
    cached, uncached = (Crops(read_dataset(shapes), 96, [0], room) for room in (2**30, 0))
    for _ in range(2):
        assert torch.equal(cached[0, 0, 8].pixels, uncached[0, 0, 8].pixels)


@pytest.mark.parametrize(("side", "fourth"), [(320, 512), (512, 512), (640, 640)])
def test_every_fourth_batch_is_larger_only_if_the_crops_are_small(shapes, side, fourth):
    crops = Crops(read_dataset(shapes), side, [0], 2**30)
    assert [crops[step, 0, 2].pixels.shape[1] for step in range(4)] == [side] * 3 + [fourth]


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


def test_filled_cache_holds_what_fits_and_spares_the_files(shapes, monkeypatch):
    monkeypatch.setattr("models.training.crops.usable_cores", lambda: 1)
    data = read_dataset(shapes)
    roomy, tight = (Crops(data, 96, [0], room) for room in (2**30, 4 * 640 * 128 + 1))
    expected = Crops(data, 96, [0], 0)[0, 0, 8].pixels
    roomy.fill_cache()
    tight.fill_cache()
    assert len(tight._cache) == 1
    monkeypatch.delattr(Photo, "read")
    assert torch.equal(roomy[0, 0, 8].pixels, expected)


@pytest.mark.parametrize("width", [200, 640, 3000])
def test_box_stays_on_its_edges_to_a_fraction_of_a_pixel(tmp_path, monkeypatch, width):
    monkeypatch.setattr("models.training.crops.distort", lambda picture, _: picture)
    monkeypatch.setattr("models.training.crops.MOSAIC_SHARE", 0)
    box = np.array([[0.48, 0.46, 0.52, 0.53]]) * width
    picture = Image.new("RGB", (width, width))
    picture.paste("white", tuple(box[0].round().astype(int)))
    picture.save(tmp_path / "a.png")
    photo = Photo(tmp_path / "a.png", picture.size, box.round(), np.array([0]), np.array([False]))
    batch = Crops(Dataset([photo], ("car",)), 160, [0], 2**30)[0, 0, 32]
    whole = ((batch.truth.boxes > 2) & (batch.truth.boxes < 158)).all(1)
    assert whole.sum() > 15
    for box, crop in zip(batch.truth.boxes[whole], batch.truth.crops[whole], strict=True):
        light, places = batch.pixels[crop, ..., 0] / 255, torch.arange(160) + 0.5
        centre = torch.stack([light.sum(0) @ places, light.sum(1) @ places]) / light.sum()
        torch.testing.assert_close(centre, box.view(2, 2).mean(0), atol=0.15, rtol=0)


def test_blended_crops_leave_their_objects_to_the_mentor(shapes):
    def unlabelled_share(blended):
        truth = Crops(read_dataset(shapes), 192, [0], 2**30, blended=blended)[0, 0, 400].truth
        return 1 - len(truth.crops[~truth.ignored].unique()) / 400

    assert unlabelled_share(True) - unlabelled_share(False) == pytest.approx(
        BLENDED_SHARE, abs=0.07
    )


def test_turning_hues_leaves_greys_alone_and_a_third_of_a_turn_swaps_the_primaries():
    assert _turn_hues(0) == pytest.approx(np.eye(3))
    assert _turn_hues(1) @ [9, 9, 9] == pytest.approx([9, 9, 9])
    assert _turn_hues(2 * np.pi / 3) @ [1, 0, 0] == pytest.approx([0, 1, 0])
