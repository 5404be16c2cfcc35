"""RoI pooling of NumPy arrays, for programs that do without PyTorch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pooling.kernels import cpu_loops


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
    maps = tuple(np.ascontiguousarray(each, np.float32) for each in maps)
    rois, choice = np.ascontiguousarray(rois, np.float32), np.ascontiguousarray(choice, np.int64)
    scales, grids = np.array(scales, np.float32), np.array(grids, np.int64).reshape(-1, 2)
    good = np.isfinite(rois).all(1) & (rois[:, 0] >= 0) & (rois[:, 0] < len(maps[0]))
    if not (good & (choice >= 0) & (choice < len(maps))).all():
        raise ValueError("every box needs finite corners, and an image and a map that exist")
    out = np.empty((len(rois), grids.prod(1).sum(), maps[0].shape[3]), np.float32)
    if mean:
        cpu_loops.forward(0, len(rois), maps, (rois, choice, scales, grids), True, True, out)
        return out
    bins = np.empty((out.shape[1], 4), np.int64)
    for m, (features, scale) in enumerate(zip(maps, scales, strict=True)):
        cpu_loops.maxima(features, rois, np.flatnonzero(choice == m), scale, grids, bins, out)
    return out
