import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from models.backends import Quota
from models.checkpoint import Checkpoint
from models.network import Network
from models.network.proposer import Bounds
from models.training.batch import PROPOSALS, Batch, Crop
from models.training.overlap import iou
from models.training.proposals import LEAST_LOGIT, MOST_SCORED, draw_proposals
from tests.pictures import SAMPLE


def crop(picture, *boxes):
    count = len(boxes)
    return Crop(picture, np.reshape(boxes, (-1, 4)), np.zeros(count, int), np.zeros(count, bool))


@pytest.mark.parametrize("model", ["small", "large"])
def test_training_proposes_what_serving_does_and_fills_up_with_spare_boxes(request, model):
    if model == "large":
        request.getfixturevalue("detr_folder")
    network = Network.load(Checkpoint.load(model)).eval().requires_grad_(False)
    pictures = Image.open(SAMPLE).resize((256, 256)), Image.new("RGB", (256, 256))
    batch = Batch.of([crop(each) for each in pictures], np.random.default_rng(0))
    features = network(batch.pixels)
    bounds = Bounds.of((256, 256), Quota(MOST_SCORED, LEAST_LOGIT), torch.device("cpu"))

    drawn = draw_proposals(network, features, batch)
    assert drawn.scored[0].sum() > 5
    for i, (boxes, logits, scored) in enumerate(zip(*drawn, strict=True)):
        served = network.propose(features, i, bounds)
        assert_close((boxes[scored], logits[scored]), served[:2])
        assert_close(boxes[~scored], batch.spare[i, ~scored])
        assert not logits[~scored].any()


def test_spare_boxes_lie_in_their_crop_and_some_around_its_object():
    picture, box = Image.new("RGB", (96, 96)), (10, 10, 30, 90)
    spare = Batch.of([crop(picture), crop(picture, box)] * 20, np.random.default_rng(0)).spare
    assert spare.shape == (40, PROPOSALS, 4)
    assert (spare[..., 2:] > spare[..., :2]).all()
    assert 0 <= spare.min() <= spare.max() <= 96
    near = (iou(spare, torch.tensor(box)) > 0.5).float()
    assert near[::2].mean() < 0.02 < 0.12 < near[1::2].mean()
