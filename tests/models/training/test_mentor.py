from dataclasses import replace

import pytest
import torch

from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.errors import InputError
from models.geometry import cell_grid
from models.network import Features, Network
from models.network.classes import with_classes
from models.network.proposer import decode
from models.spec import STRIDES
from models.training import loop
from models.training.crops import Crops
from models.training.data import read_data
from models.training.losses import compute_losses
from models.training.mentor import halved, imitation_targets, load_mentor, watch

CPU = torch.device("cpu")


def seeing(width, height, boxes):
    """Return features in which the cell at each x, y and stride gives a box, with a logit."""
    shapes = [(height // stride, width // stride) for stride in STRIDES]
    cells = cell_grid(torch, shapes)
    dense = torch.tensor([-9.0, -9, 0, 0, 0, 0]).repeat(len(cells), 1)
    for cell, (box, logit) in boxes.items():
        (row,) = (cells == torch.tensor(cell)).all(1).nonzero()
        reach = (torch.tensor(box) - cells[row, :2].repeat(1, 2)).abs() / cell[2]
        dense[row, 1], dense[row, 2:] = logit, reach.log()
    maps = [torch.zeros(1, 4, *shape) for shape in shapes]
    return Features(dense[None], cells, maps, maps)


def test_enlarged_view_teaches_each_box_at_half_its_size_in_the_cell_that_it_lies_in():
    seen = {
        (84, 44, 8): ([74, 34, 94, 54], 2),
        (92, 36, 8): ([70, 30, 100, 60], 1),
        (88, 40, 16): ([60, 20, 110, 70], 0),
        (24, 104, 16): ([0, 80, 60, 128], 1),
        (144, 48, 32): ([80, 0, 192, 120], 1),
    }
    own = seeing(96, 64, {})
    lesson = halved(seeing(192, 128, seen))
    boxes, logits = (each[0] for each in lesson.answers)
    rows = (logits[:, 1] > -9).nonzero()[:, 0]
    assert own.cells[rows].tolist() == [[44, 20, 8], [12, 52, 8], [72, 24, 16]]
    assert boxes[rows].round().tolist() == [[37, 17, 47, 27], [0, 40, 30, 64], [40, 0, 96, 60]]
    grids = [each.shape[2:] for each in own.maps]
    assert [each.shape[2:] for each in lesson.maps] == grids
    assert [each.shape[2:] for each in lesson.trunk_maps] == grids[1:]


def test_taught_score_falls_with_the_pupils_overlap_and_is_zero_on_a_map_too_coarse():
    seen = {(88, 40, 16): ([56, 8, 120, 72], 0), (144, 48, 32): ([124, 28, 164, 68], 0)}
    own = seeing(96, 64, {(44, 20, 8): ([36, 12, 52, 28], 0), (72, 24, 16): ([62, 14, 82, 34], 0)})
    lesson = halved(seeing(192, 128, seen))
    targets = imitation_targets(lesson, decode(own.dense, own.cells), own.cells)
    assert targets.scores[targets.scores > 0.01].tolist() == pytest.approx([0.25])
    assert targets.weight[targets.weight > 0].tolist() == [0.5]
    assert torch.equal(targets.counted[0, :, 0] == 0, own.cells[:, 2] == STRIDES[-1])


@pytest.mark.parametrize(("side", "shown"), [(320, 640), (352, 352)])
def test_mentor_sees_no_crop_enlarged_past_the_size_that_it_serves(side, shown):
    shapes = []

    def mentor(pixels):
        shapes.append((*pixels.shape, pixels.dtype))
        return seeing(shown, shown, {})

    lesson = watch(mentor, torch.zeros(1, side, side, 3, dtype=torch.uint8))
    assert shapes == [(1, shown, shown, 3, torch.uint8)]
    assert lesson.maps[0].shape[2] == side // STRIDES[0]


def test_mentor_answers_in_the_order_of_the_datas_classes(options, sample_pixels):
    usual, swapped = (
        load_mentor(replace(options, imitate="small"), classes, CPU)(sample_pixels[None]).dense
        for classes in (("pedestrian", "car"), ("car", "pedestrian"))
    )
    torch.testing.assert_close(swapped[..., [1, 0]], usual[..., :2])


def test_large_as_a_mentor_gives_its_usual_maps_from_int8(options, detr_folder, sample_pixels):
    mentor = load_mentor(replace(options, imitate="large"), ("pedestrian", "car"), CPU)
    usual = Network.load(Checkpoint.load("large")).eval().requires_grad_(False)
    pixels = sample_pixels[None]
    for own, exact in zip(mentor(pixels).maps, usual(pixels).maps, strict=True):
        assert torch.cosine_similarity(own.flatten(), exact.flatten(), 0) > 0.98


@pytest.mark.parametrize("imitate", ["small", None])
def test_crops_are_blended_only_for_a_mentor(options, imitate):
    options = replace(options, imitate=imitate)
    _, crops = loop._prepare(Checkpoint.load(options.start), read_data(options, ()), options, CPU)
    assert (crops.as_served, crops.blended) == (False, bool(imitate))


def test_mentor_that_lacks_a_class_is_refused_before_anything_is_written(options, tmp_path):
    with_classes(Checkpoint.load("small"), ["car"]).save(tmp_path / "cars.safetensors")
    with pytest.raises(InputError, match="--imitate does not know pedestrian"):
        loop.train(replace(options, imitate=str(tmp_path / "cars.safetensors")))
    assert [each.name for each in tmp_path.iterdir()] == ["cars.safetensors"]


def test_mentor_is_never_overwritten(options):
    options.out.write_bytes(b"weights")
    with pytest.raises(InputError, match="is an input of this run"):
        loop.train(replace(options, imitate=str(options.out), overwrite=True))
    assert options.out.read_bytes() == b"weights"


@pytest.mark.usefixtures("_no_export")
def test_imitating_brings_the_maps_nearer_to_the_mentors(options):
    data = read_dataset(options.data)
    mentor = load_mentor(replace(options, imitate="small"), data.classes, CPU)
    batch, left = Crops(data, 96, [9], 0)[0, 0, 48], {}
    for imitate in (None, "small"):
        budget = {"steps": 20, "batch": 8, "crop": 96, "rate": 0.005, "overwrite": True}
        loop.train(replace(options, imitate=imitate, no_val=True, **budget))
        network = Network.load(Checkpoint.load(options.out)).requires_grad_(False)
        left[imitate] = compute_losses(network, batch, mentor)["imitated pyramid"]
    assert left["small"] < 0.95 * left[None]
