import numpy as np
import pytest
import torch
from torchvision import ops

from models.boxes import iou, nms


@pytest.mark.parametrize("count", [0, 1, 40, 900])
def test_iou_and_nms_are_torchvisions(count):
    rng = np.random.default_rng(count)
    corners, scores = rng.uniform(0, 200, (count, 2)), rng.random(count)
    boxes = np.hstack([corners, corners + rng.uniform(1, 80, (count, 2))])
    tensor = torch.tensor(boxes)
    assert iou(boxes, boxes[:9]) == pytest.approx(ops.box_iou(tensor, tensor[:9]).numpy())
    wanted = ops.nms(tensor, torch.tensor(scores), 0.4).tolist()
    for most in (None, 0, 7):
        assert nms(boxes, scores, 0.4, most).tolist() == wanted[:most]
