import pytest
import torch
from torch.testing import assert_close

from models.network import Network
from models.spec import ModelSpec
from models.training.optimizer import (
    MOST_TRUNK_RATE,
    TRUNK_RATE,
    Muon,
    make_optimizers,
    orthogonal_apart,
    orthogonal_together,
)


def muon_update(gradient, weight=0.0, rate=1.0, decay=0.0):
    parameter = torch.nn.Parameter(torch.full_like(gradient, weight))
    optimizer = Muon([{"params": [parameter], "lr": rate, "weight_decay": decay}])
    parameter.grad = gradient
    optimizer.step()
    return parameter.detach()


@pytest.mark.parametrize("shape", [(16, 8, 3, 3), (48, 16, 1, 1)], ids=["wide", "tall"])
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_muon_steps_equally_far_along_every_direction_of_the_gradient(shape, scale):
    noise = torch.randn(shape, generator=torch.Generator().manual_seed(0)).flatten(1)
    left, _, right = torch.linalg.svd(noise, full_matrices=False)
    gradient = scale * (left * torch.logspace(0, -1.5, 16)) @ right
    update = muon_update(gradient.view(shape)).flatten(1)
    along = -(left.T @ update @ right.T) / (0.2 * max(update.shape) ** 0.5)
    assert_close(along, torch.eye(16), atol=0.35, rtol=0)
    assert update.square().mean().sqrt() == pytest.approx(0.2, rel=0.2)  # As AdamW's step.


def test_muon_only_decays_a_weight_with_no_gradient():
    assert_close(
        muon_update(torch.zeros(2, 2, 1, 1), 1.0, 0.1, 0.5), torch.full((2, 2, 1, 1), 0.95)
    )


def test_each_trainable_weight_gets_the_optimiser_rate_and_decay_that_suit_it():
    network = Network(ModelSpec(classes=tuple("abcdefghijklmnopqrst")))
    muon, adam = make_optimizers(network, 1.0)
    groups = {
        id(weight): (optimizer, group["peak"], group["weight_decay"] > 0)
        for optimizer in (muon, adam)
        for group in optimizer.param_groups
        for weight in group["params"]
    }
    named = {name: groups.get(id(each)) for name, each in network.named_parameters()}
    trainable = {name for name, each in network.named_parameters() if each.requires_grad}
    assert {name for name, group in named.items() if group} == trainable != set(named)
    assert named["pyramid.lateral.0.0.weight"] == (muon, 1, True)
    assert named["pyramid.lateral.0.1.bias"] == (adam, 1, False)
    assert named["proposer.towers.0.2.weight"] == (adam, 1, True)
    assert {named[name][1] for name in trainable if name.startswith("trunk.")} == {MOST_TRUNK_RATE}
    gentle = {
        group["peak"] for each in make_optimizers(network, 1e-3) for group in each.param_groups
    }
    assert gentle == {1e-3, TRUNK_RATE * 1e-3}


def test_padding_matrices_into_one_stack_changes_no_update():
    generator = torch.Generator().manual_seed(0)
    matrices = [torch.randn(shape, generator=generator) for shape in ((4, 40), (12, 20), (8, 8))]
    apart = [each.float() for each in orthogonal_apart(matrices)]
    assert_close(orthogonal_together(matrices), apart, atol=0.05, rtol=0)
