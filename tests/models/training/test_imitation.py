import pytest
import torch

from models.training.imitation import unexplained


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
