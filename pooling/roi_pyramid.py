"""A spatial pyramid over each box, read from a feature pyramid."""

from collections.abc import Sequence

from torch import Tensor

from pooling.bins import BoxBins, Boxes
from pooling.layer import PoolingLayer
from pooling.limits import check_scales
from pooling.pyramid import check_levels, join_levels
from pooling.reductions import ReductionLike, pool


def roi_pyramid_pool(
    features: Sequence[Tensor],
    boxes: Boxes,
    levels: Sequence[int],
    spatial_scales: Sequence[float],
    reduction: ReductionLike = "max",
    *,
    training: bool = False,
) -> Tensor:
    """Pool each box to every level at once.

    A box is read from the finest map on which the root of its area is under 16 cells, or else
    from the coarsest.

    Args:
        features: (N, C, H, W) maps from fine to coarse.
        boxes: as for `roi_pool`.
        levels: the side of each grid, such as (6, 3, 2, 1).
        spatial_scales: each map's cells for a unit of the boxes, such as (1/8, 1/16, 1/32).
        reduction: a name, a `Reduction`, or a function that reduces the last dimension.
        training: whether a random reduction draws or gives its expectation.

    Returns:
        (K, C·Σn²): for each level n in turn, the flattened result of `roi_pool` to n by n.
    """
    levels = check_levels(levels)
    grids = [side for n in levels for side in (n, n)]
    bins = BoxBins(features, boxes, grids, spatial_scales)
    return join_levels(pool(bins, reduction, training), levels)


class RoIPyramidPool(PoolingLayer):
    """See `roi_pyramid_pool`."""

    def __init__(
        self,
        levels: Sequence[int],
        spatial_scales: Sequence[float],
        reduction: ReductionLike = "max",
    ) -> None:
        super().__init__(reduction)
        self.levels = check_levels(levels)
        self.spatial_scales = check_scales(spatial_scales)

    def forward(self, features: Sequence[Tensor], boxes: Boxes) -> Tensor:
        options = self.levels, self.spatial_scales, self.reduction
        return roi_pyramid_pool(features, boxes, *options, training=self.training)
