"""A larger network, the mentor, which looks at the same crops as the one that learns.

Labels say little about each photo. A mentor's maps say something about every cell of every crop,
and so carry over what it learnt from photos that the run does not have. It sees a small crop at
twice the size: at the same size, it finds small objects hardly better than its pupil does.

Shapes: N crops, A cells of the pupil's maps, C classes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from models.backends.torch import TorchBackend
from models.checkpoint import Checkpoint
from models.errors import InputError
from models.network import Features, Network
from models.network.classes import with_classes
from models.network.proposer import ScoredBoxes, decode
from models.spec import DEFAULT_SIZE
from models.training.assign import Targets, suits
from models.training.frozen import share_trunk, trunk_ranges
from models.training.options import TrainingOptions
from models.training.overlap import area, iou

# Below this score, a mentor's box was not trained and means little.
LEAST_SCORE = 0.1


class Lesson(NamedTuple):
    """What a mentor saw, on the pupil's grids and in its pixels.

    Attributes:
        answers: for the pupil's first cells. An enlarged view has none for the coarsest map,
            whose objects become larger than those that a mentor knows.
        trunk_maps: but for the finest, whose texture is not worth a small network's room.
    """

    answers: ScoredBoxes
    maps: Sequence[Tensor]
    trunk_maps: Sequence[Tensor]


def load_mentor(
    options: TrainingOptions, classes: Sequence[str], device: torch.device
) -> Network | None:
    if not options.imitate:
        return None
    checkpoint = Checkpoint.load(options.imitate)
    if unknown := [name for name in classes if name not in checkpoint.spec.classes]:
        raise InputError(f"the model to --imitate does not know {', '.join(unknown)}")
    served = TorchBackend("", with_classes(checkpoint, classes), str(device), 0, options.detr)
    if served.network.trunk.frozen:
        share_trunk(served.network, trunk_ranges(checkpoint.ranges), device)
    return served.network


@torch.no_grad()
def watch(mentor: Network, pixels: Tensor) -> Lesson:
    """Show the mentor (N, H, W, 3) uint8 crops, enlarged if they stay within its usual size."""
    if 2 * pixels.shape[1] > DEFAULT_SIZE:
        seen = mentor(pixels)
        return Lesson(decode(seen.dense, seen.cells), seen.maps, seen.trunk_maps[1:])
    return halved(mentor(_doubled(pixels)))


def halved(seen: Features) -> Lesson:
    """Each of the pupil's maps has the grid of the mentor's next coarser one."""
    shrunk = [avg_pool2d(each, 2) for each in seen.maps]
    maps = [torch.cat(pair, 1) for pair in zip(shrunk[:-1], seen.maps[1:], strict=True)]
    trunk_maps = [avg_pool2d(each, 2) for each in seen.trunk_maps[1:]]
    return Lesson(_halved_answers(seen), [*maps, shrunk[-1]], trunk_maps)


@torch.no_grad()
def imitation_targets(lesson: Lesson, predicted: ScoredBoxes, cells: Tensor) -> Targets:
    """A score promises an IoU, so it falls where the pupil's box strays from the mentor's."""
    boxes, logits = lesson.answers
    taught = boxes.shape[1]
    scores = logits.sigmoid() * suits(area(boxes), cells[:taught, 2])[..., None]
    best = scores.amax(2)
    scores = scores * iou(predicted.boxes[:, :taught], boxes).sqrt()[..., None]
    rest = (0, 0, 0, len(cells) - taught)
    scores, counted, boxes = (pad(each, rest) for each in (scores, torch.ones_like(scores), boxes))
    return Targets(scores, counted, boxes, pad(best * (best > LEAST_SCORE), rest[2:]))


def _doubled(pixels: Tensor) -> Tensor:
    planes = interpolate(pixels.permute(0, 3, 1, 2).float(), scale_factor=2, mode="bilinear")
    return planes.round_().byte().permute(0, 2, 3, 1).contiguous()


def _halved_answers(seen: Features) -> ScoredBoxes:
    """A cell of the pupil's finest map takes the best of the five cells that lie in it."""
    boxes, logits = decode(seen.dense, seen.cells)
    sizes = [each.shape[2] * each.shape[3] for each in seen.maps]
    fine, middle, coarse = torch.cat([boxes / 2, logits], 2).split(sizes, 1)
    quarters = fine.unflatten(1, (seen.maps[1].shape[2], 2, -1, 2)).transpose(2, 3)
    rivals = torch.cat([quarters.flatten(3, 4).flatten(1, 2), middle[:, :, None]], 2)
    best = rivals[..., 4:].amax(3, keepdim=True).argmax(2, keepdim=True)
    answers = torch.cat([rivals.take_along_dim(best, 2)[:, :, 0], coarse], 1)
    return ScoredBoxes(answers[..., :4], answers[..., 4:])
