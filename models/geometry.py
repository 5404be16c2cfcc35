"""The network's box arithmetic, written once for `xp`, which is NumPy or PyTorch.

Training, a GPU and ONNX run it on tensors. Between OpenVINO's graphs it runs on arrays, since on so
few rows a graph spends most of its time on working out shapes.

Shapes: A cells over all maps, K proposals, C classes.
"""

from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from models.spec import SCALES, STRIDES
from pooling.levels import choose_maps

Array = Any

SIDES = ("left", "top", "right", "bottom")
# The best cells are candidates, and one that overlaps a better one by more than this is dropped.
LEAST_CANDIDATES, CANDIDATES_PER_PROPOSAL, OVERLAP = 400, 4, 0.7
# The head pools a box at this multiple of its size.
CONTEXT = 1.2
# An output of 1 moves a side by this share of the box.
STEP = 0.1


class Regions(NamedTuple):
    """The (K, 4) corners that are pooled for boxes, and the (K,) map that each is read from."""

    corners: Array
    choice: Array


def cell_grid(xp: ModuleType, shapes: Iterable[Sequence[int]], device: Any = None) -> Array:
    """Return the (A, 3) x, y and stride of each cell of maps with these rows and columns."""
    cells = []
    for shape, stride in zip(shapes, STRIDES, strict=True):
        ys, xs = (xp.arange(length, dtype=xp.float32, device=device) + 0.5 for length in shape)
        y, x = xp.meshgrid(ys, xs, indexing="ij")
        cells.append(stride * xp.stack([x, y, xp.ones_like(x)], 2).reshape(-1, 3))
    return xp.concatenate(cells)


def cell_boxes(xp: ModuleType, sides: Array, cells: Array) -> Array:
    """Turn each cell's (..., A, 4) log distances to its box's sides, in strides, into corners."""
    reach = xp.exp(sides.clip(max=5)) * cells[:, 2:]
    return xp.concatenate([cells[:, :2] - reach[..., :2], cells[:, :2] + reach[..., 2:]], -1)


def locate_regions(xp: ModuleType, boxes: Array) -> Regions:
    """Widen boxes for context, and shift them so that rounding finds the cell under each side."""
    margin = (boxes[:, 2:] - boxes[:, :2]) * ((CONTEXT - 1) / 2)
    corners = boxes + xp.concatenate([-margin, margin], 1)
    corners = corners - _strides(xp, boxes, choose_maps(corners, SCALES)) / 2
    return Regions(corners, choose_maps(corners, SCALES))


def hint_names(classes: Sequence[str]) -> list[str]:
    """Name what the head is told of a proposal, beside what it pools."""
    errors = [f"snapping error {side}" for side in SIDES]
    return [*errors, "width", "height", "stride", "scored", *(f"logit {name}" for name in classes)]


def describe(xp: ModuleType, proposals: Sequence[Array], regions: Regions) -> Array:
    """Return the (K, hints) of proposals: their boxes, their logits and whether each was scored."""
    boxes, logits, scored = proposals
    cells = regions.corners / (strides := _strides(xp, boxes, regions.choice))
    snapped = xp.sign(cells) * xp.floor(abs(cells) + 0.5)
    size, level = xp.log(_size(boxes) / 64), xp.log2(strides / STRIDES[1])
    hints = 2 * (snapped - cells), size, level, xp.ones_like(level) * scored[:, None], logits / 2
    return xp.concatenate(hints, 1)


def correct(
    xp: ModuleType, proposals: Sequence[Array], outputs: Array, trust: float, reach: Array = None
) -> tuple[Array, Array]:
    """Return the (K, 4) boxes and (K, C) logits that the head's outputs make of proposals.

    The first half of the outputs is for a scored proposal, whose box is tight, and the second for
    a caller's loose one. A box counts as no longer than its (K, 1) `reach` when it is moved.
    """
    boxes, logits, scored = proposals
    classes, half = logits.shape[1], logits.shape[1] + len(SIDES)
    change = xp.where(scored[:, None], trust * outputs[:, :classes], outputs[:, half : -len(SIDES)])
    moves = xp.where(scored[:, None], outputs[:, classes:half], outputs[:, -len(SIDES) :])
    size = _size(boxes) if reach is None else xp.minimum(_size(boxes), reach)
    return boxes + STEP * moves * xp.concatenate([size, size], 1), logits + change


def _size(boxes: Array) -> Array:
    return (boxes[:, 2:] - boxes[:, :2]).clip(min=1)


def _strides(xp: ModuleType, like: Array, choice: Array) -> Array:
    return xp.asarray(STRIDES, dtype=like.dtype, device=like.device)[choice][:, None]
