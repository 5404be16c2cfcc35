import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from models.network.proposer import Proposals, ScoredBoxes
from models.training import losses
from models.training.assign import Targets
from tests.models.training.test_assign import truth

BOX = (0, 0, 100, 100)


def proposer_losses(logit, box, score, counted=True, rows=8):
    predicted = ScoredBoxes(torch.tensor([box] * rows).float(), torch.full((rows, 1), logit))
    scores, boxes = torch.full((rows, 1), score), torch.tensor([BOX] * rows).float()
    targets = Targets(scores, torch.full((rows, 1), counted), boxes, scores[:, 0])
    return {k: v.item() for k, v in losses._proposer_losses(predicted, targets).items()}


def test_proposer_that_is_right_loses_nothing():
    assert proposer_losses(0.0, BOX, 0.5) == pytest.approx(
        {"proposal score": 0, "proposal box": 0}, abs=1e-6
    )


def test_focal_loss_is_cross_entropy_times_the_squared_miss():
    assert proposer_losses(0.0, BOX, 1.0)["proposal score"] == pytest.approx(math.log(2) / 4)


def box_loss(*box):
    return proposer_losses(0.0, box, 1.0)["proposal box"]


def test_box_loss_grows_even_after_boxes_part():
    assert box_loss(0, 0, 100, 50) < box_loss(200, 0, 300, 100) < box_loss(300, 0, 400, 100)


def test_a_step_counts_for_more_when_the_box_nearly_fits():
    near, far = (box_loss(0, 0, 100, y) - box_loss(0, 0, 100, y + 10) for y in (80, 40))
    assert near > 2 * far > 0


def test_background_teaches_no_box_and_an_ignored_cell_nothing():
    background = proposer_losses(3.0, (0, 0, 0, 0), 0.0)
    assert background["proposal box"] == 0 < background["proposal score"] < math.inf
    assert proposer_losses(3.0, BOX, 0.0, counted=False)["proposal score"] == 0


def head_pull(chance, scored=True):
    """Return the gradients on the logit and box of proposals that overlap an object by 0.8."""
    boxes = torch.tensor([[0.0, 0, 100, 80]] * losses.PROPOSALS)
    flags = torch.arange(losses.PROPOSALS) > (-1 if scored else 0)
    logits = torch.full((losses.PROPOSALS, 1), chance).logit()
    refined = ScoredBoxes(boxes.clone().requires_grad_(), logits.requires_grad_())
    network = SimpleNamespace(head=SimpleNamespace(pool=lambda *_: None), refine=lambda *_: refined)
    features = SimpleNamespace(dense=boxes, maps=None, queries=None)
    found = losses.head_losses(
        network, features, [Proposals(boxes, logits, flags)], [truth((BOX, 0, False))]
    )
    sum(found.values()).backward()
    return refined.logits.grad[:, 0], refined.boxes.grad


def test_heads_score_is_drawn_to_the_overlap_and_its_box_to_the_object():
    assert head_pull(0.7)[0][0] < 0 < head_pull(0.9)[0][0]
    scores, boxes = head_pull(0.8)
    assert scores.abs().max() < 1e-6
    assert (boxes[:, 3] < 0).all()


def test_a_callers_box_counts_for_less():
    scores, _ = head_pull(0.5, scored=False)
    assert scores[0] / scores[1] == pytest.approx(losses.UNSCORED_WEIGHT)


@pytest.mark.parametrize("objects", [truth(), truth(((10, 10, 60, 90), 0, False))])
def test_proposals_are_topped_up_with_unscored_boxes_in_the_crop(objects):
    own = Proposals.of(torch.tensor([[1.0, 2, 3, 4]]), torch.ones(1, 2))
    filled = losses._fill(own, objects, 96, np.random.default_rng(0))
    assert filled.scored.tolist() == [True] + [False] * (losses.PROPOSALS - 1)
    assert (filled.boxes[:, 2:] > filled.boxes[:, :2]).all()
    assert 0 <= filled.boxes.min() <= filled.boxes.max() <= 96
