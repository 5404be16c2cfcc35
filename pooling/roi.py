"""RoI pooling (Girshick 2015): a fixed grid of bins from each box."""

import torch
from torch import Tensor

from pooling.bins import BoxBins, Boxes
from pooling.geometry import memory_format
from pooling.layer import PoolingLayer, Size2d, as_grid, as_pair
from pooling.limits import check_scales
from pooling.reductions import ReductionLike, pool


def roi_pool(
    input: Tensor,
    boxes: Boxes,
    output_size: Size2d,
    spatial_scale: float = 1.0,
    reduction: ReductionLike = "max",
    *,
    training: bool = False,
) -> Tensor:
    """Pool each box to a grid. With max, this equals `torchvision.ops.roi_pool` bit for bit.

    Args:
        input: (N, C, H, W) features. Channels-last is read in place and is the faster format.
        boxes: (K, 5) rows of image index, x1, y1, x2, y2; or one (L, 4) tensor for each image.
            A bad index or a non-finite corner is a `ValueError` on the CPU, and zeros on a GPU.
        output_size: the grid's side, or its rows and columns.
        spatial_scale: cells for each unit of the boxes, such as 1/16 for a stride of 16 pixels.
        reduction: a name, a `Reduction`, or a function that reduces the last dimension.
        training: whether a random reduction draws or gives its expectation.

    Returns:
        (K, C, rows, columns) in the dtype and memory format of `input`. A bin off the map is 0.
    """
    grid = as_pair("output_size", output_size)
    channels_last = memory_format(input) == torch.channels_last
    bins = BoxBins([input], boxes, list(grid), [spatial_scale], channels_last=channels_last)
    return as_grid(pool(bins, reduction, training), grid, like=input)


class RoIPool(PoolingLayer):
    """See `roi_pool`."""

    def __init__(
        self, output_size: Size2d, spatial_scale: float, reduction: ReductionLike = "max"
    ) -> None:
        super().__init__(reduction)
        self.output_size = as_pair("output_size", output_size)
        (self.spatial_scale,) = check_scales([spatial_scale])

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        options = self.output_size, self.spatial_scale, self.reduction
        return roi_pool(input, rois, *options, training=self.training)
