import pytest
import torch

from models.geometry import cell_grid
from models.network.proposer import Proposals, ScoredBoxes
from models.training import assign
from models.training.assign import CELLS_PER_BOX, Targets
from models.training.batch import Truth

CELLS = cell_grid(torch, [(side, side) for side in (64, 32, 16)])


def truth(*rows):
    boxes, labels, ignored = ([row[i] for row in rows] for i in range(3))
    return Truth(
        torch.tensor(boxes).float().view(-1, 4),
        torch.tensor(labels).long(),
        torch.tensor(ignored).bool(),
        torch.zeros(len(rows)).long(),
    )


def stacked(*parts):
    return type(parts[0])(*map(torch.stack, zip(*parts, strict=True)))


def assign_cells(predicted, cells, truth):
    return Targets(*(each[0] for each in assign.assign_cells(stacked(predicted), cells, truth)))


def assign_proposals(proposals, refined, truth):
    targets = assign.assign_proposals(stacked(proposals), stacked(refined), truth)
    return Targets(*(each[0] for each in targets))


def predicting(box, slack=0.0):
    """Every cell predicts the box, and the further from its centre the more loosely."""
    box = torch.tensor(box).float()
    distance = (CELLS[:, :2] - box.view(2, 2).mean(0)).norm(dim=1, keepdim=True)
    boxes = box + (slack + distance / 100) * torch.tensor([0, 0, 1, 1])
    return ScoredBoxes(boxes, torch.zeros(len(CELLS), 3))


def inside(box):
    box = torch.tensor(box)
    return ((CELLS[:, :2] > box[:2]) & (CELLS[:, :2] < box[2:])).all(1)


def test_crop_with_no_box_is_all_background():
    targets = assign_cells(predicting((0, 0, 9, 9)), CELLS, truth())
    assert targets.counted.all()
    assert not targets.scores.any()
    assert not targets.weight.any()


@pytest.mark.parametrize(("side", "strides"), [(36, {8}), (70, {8, 16}), (400, {32})])
def test_box_takes_its_best_cells_on_the_maps_that_suit_it(side, strides):
    box = (50.3, 60.9, 50.3 + side, 60.9 + side)
    targets = assign_cells(predicting(box), CELLS, truth((box, 2, False)))
    taken = targets.weight > 0
    assert taken.sum() == CELLS_PER_BOX
    assert inside(box)[taken].all()
    assert set(CELLS[taken, 2].tolist()) == strides
    assert (targets.boxes[taken] == torch.tensor(box)).all()
    assert targets.scores.any(0).tolist() == [False, False, True]


def test_best_cell_aims_at_the_overlap_that_it_reaches():
    box = (0, 0, 40, 40)  # A cell's centre is the box's.
    targets = assign_cells(predicting(box, slack=10), CELLS, truth((box, 0, False)))
    assert targets.scores.max() == pytest.approx(40**2 / 50**2)


def test_box_between_the_cells_centres_still_gets_one():
    box = (14, 14, 18, 18)
    assert assign_cells(predicting(box), CELLS, truth((box, 0, False))).weight.any()


def test_cell_in_two_boxes_serves_the_one_that_it_fits():
    near, wider = (0, 0, 40, 40), (0, 0, 44, 40)
    targets = assign_cells(predicting(near), CELLS, truth((wider, 0, False), (near, 1, False)))
    best = targets.weight.argmax()
    assert targets.boxes[best].tolist() == list(near)
    assert targets.scores[best].nonzero().tolist() == [[1]]


def test_crowd_excuses_its_own_class_alone():
    box = (100, 100, 300, 300)
    targets = assign_cells(predicting(box), CELLS, truth((box, 1, True)))
    assert torch.equal(~targets.counted[:, 1], inside(box))
    assert targets.counted[:, [0, 2]].all()
    assert not targets.weight.any()


@pytest.mark.parametrize(
    ("before", "after", "scored", "score", "weight"),
    [
        (60, 90, True, 0.9, 0.6),
        (60, 45, True, 0, 0.6),
        (35, 35, True, 0, 0),
        (35, 80, False, 0.8, 0.35),
        (25, 25, False, 0, 0),
    ],
)
def test_proposal_is_scored_where_it_ends_and_moved_by_where_it_began(
    before, after, scored, score, weight
):
    began, ended = (torch.tensor([[0.0, 0, 100, height]]) for height in (before, after))
    proposals = Proposals(began, torch.zeros(1, 2), torch.tensor([scored]))
    objects = truth(((500, 0, 600, 100), 0, False), ((0, 0, 100, 100), 1, False))
    targets = assign_proposals(proposals, ScoredBoxes(ended, torch.zeros(1, 2)), objects)
    assert targets.scores[0].tolist() == pytest.approx([0, score])
    assert targets.weight.item() == pytest.approx(weight)
    assert targets.boxes.tolist() == [[0, 0, 100, 100]]


def test_proposal_mostly_within_a_crowd_is_not_counted():
    boxes = torch.tensor([[10.0, 10, 20, 20], [96, 0, 106, 10]])
    proposals = Proposals.of(boxes, torch.zeros(2, 2))
    crowd = truth(((0, 0, 100, 100), 0, True))
    targets = assign_proposals(proposals, ScoredBoxes(*proposals[:2]), crowd)
    assert targets.counted.tolist() == [[False, True], [True, True]]


def test_crops_of_a_batch_do_not_see_each_others_boxes():
    near, far = (0, 0, 40, 40), (100, 100, 300, 300)
    truths = [truth((near, 0, False), (far, 1, True)), truth(), truth((far, 1, False))]
    joined = Truth(*map(torch.cat, zip(*truths, strict=True)))
    joined = joined._replace(crops=torch.tensor([0, 0, 2]))
    predicted = [predicting(near), predicting(near), predicting(far)]
    proposals = [Proposals.of(*each) for each in predicted]

    together = assign.assign_cells(stacked(*predicted), CELLS, joined)
    apart = map(assign_cells, predicted, [CELLS] * 3, truths)
    torch.testing.assert_close(together, stacked(*apart))
    together = assign.assign_proposals(stacked(*proposals), stacked(*predicted), joined)
    torch.testing.assert_close(
        together, stacked(*map(assign_proposals, proposals, predicted, truths))
    )
