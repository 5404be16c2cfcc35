"""RoI pooling of NumPy arrays, for programs that do without PyTorch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pooling.kernels.cpu import loops
from pooling.kernels.cpu.arguments import aligned, prepare
from pooling.kernels.cpu.reductions import Max, Mean
from pooling.kernels.cpu.regions import Cells


def pool_boxes(
    maps: Sequence[NDArray[np.float32]],
    rois: NDArray[np.float32],
    choice: NDArray[np.int64],
    scales: ArrayLike,
    grids: ArrayLike,
    mean: bool = False,
) -> NDArray[np.float32]:
    """Pool boxes on the calling thread, to the same values as `roi_pyramid_pool`.

    Args:
        maps: (N, H, W, C) features, read in place if they are C-contiguous float32.
        rois: (K, 5) rows of image index, x1, y1, x2, y2.
        choice: (K,) the map that each box is pooled from.
        scales: each map's cells for a unit of the boxes.
        grids: the rows and columns of each grid, as pairs or flat.
        mean: whether a bin gives its mean, and not its maximum.

    Returns:
        (K, bins, C): the bins of one grid after another, each grid in row order.
    """
    maps = [np.ascontiguousarray(each, np.float32) for each in maps]
    levels, boxes = prepare(maps, rois, choice, np.ravel(scales).tolist(), np.ravel(grids).tolist())
    out = aligned((len(rois), len(boxes.bins), maps[0].shape[3]), maps[0])
    for level in levels:
        loops.forward(
            *level, boxes, Cells(), Mean() if mean else Max(), boxes.new_spans(), None, out
        )
    return out
