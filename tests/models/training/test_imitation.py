from dataclasses import replace

import pytest
import torch

from models.checkpoint import Checkpoint
from models.datasets import read_dataset
from models.errors import InputError
from models.network import Network
from models.network.classes import with_classes
from models.training import loop
from models.training.crops import Crops
from models.training.data import read_data
from models.training.imitation import load_mentor, unexplained
from models.training.losses import compute_losses

CPU = torch.device("cpu")


def noise(channels, seed):
    return torch.randn(8, channels, 24, 24, generator=torch.Generator().manual_seed(seed))


def test_map_explains_any_mixture_of_its_channels_and_nothing_else():
    own = noise(8, 0)
    mixed = 50 * torch.nn.functional.conv2d(own, noise(8, 1)[:5, :, :1, :1]) + 7
    assert unexplained([own], [mixed]) == pytest.approx(0, abs=0.01)
    assert unexplained([own], [noise(5, 2)]) == pytest.approx(1, abs=0.02)
    assert unexplained([own[:, :4]], [own]) == pytest.approx(0.5, abs=0.02)


def test_map_with_too_few_cells_to_be_told_from_noise_is_left_out():
    few, enough = noise(64, 0)[..., :5, :5], noise(8, 0)
    both = unexplained([few, enough], [noise(5, 1)[..., :5, :5], noise(5, 1)])
    assert both == unexplained([enough], [noise(5, 1)])
    assert unexplained([few], [few + 1]) == 0


def test_map_gains_nothing_by_growing():
    own = noise(8, 0).requires_grad_()
    unexplained([own], [own.detach()[:, :4] + noise(4, 1)]).backward()
    assert own.grad.norm() > 0
    assert torch.cosine_similarity(own.grad.flatten(), own.flatten(), 0).abs() < 1e-3


def test_dead_maps_give_a_finite_gradient():
    own = torch.zeros(2, 4, 5, 5, requires_grad=True)
    unexplained([own], [torch.zeros(2, 6, 5, 5)]).backward()
    assert own.grad.isfinite().all()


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
