import math
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from models.network.proposer import Proposals, ScoredBoxes
from models.training import losses
from models.training.assign import Targets
from tests.models.training.test_assign import stacked, truth

BOX = (0, 0, 100, 100)


def proposer_losses(logit, box, score, counted=True, rows=8):
    predicted = ScoredBoxes(torch.tensor([box] * rows).float(), torch.full((rows, 1), logit))
    scores, boxes = torch.full((rows, 1), score), torch.tensor([BOX] * rows).float()
    targets = Targets(scores, torch.full((rows, 1), counted), boxes, scores[:, 0])
    score, box = losses.dense_losses(predicted, targets)
    return {"proposal score": score.item(), "proposal box": box.item()}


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
    boxes = torch.tensor([[0.0, 0, 100, 80]] * 8)
    flags = torch.arange(8) > (-1 if scored else 0)
    logits = torch.full((8, 1), chance).logit()
    refined = ScoredBoxes(boxes.clone().requires_grad_(), logits.requires_grad_())
    network = SimpleNamespace(head=Mock(return_value=refined))
    features = SimpleNamespace(maps=None, queries=None)
    found = losses.head_losses(
        network, features, stacked(Proposals(boxes, logits, flags)), truth((BOX, 0, False))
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
