"""RoIAlign (He et al. 2017): a fixed grid of bins from each box, sampled between cells."""

import torch
from torch import Tensor

from pooling.bins import BoxBins, Boxes
from pooling.geometry import memory_format
from pooling.layer import PoolingLayer, Size2d, as_grid, as_pair
from pooling.limits import check_scales
from pooling.reductions import ReductionLike, pool

# Past this, a bin has more samples than fp32 can count.
MOST_RATIO = 4096


def roi_align(
    input: Tensor,
    boxes: Boxes,
    output_size: Size2d,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    reduction: ReductionLike = "avg",
    *,
    training: bool = False,
) -> Tensor:
    """Reduce bilinear samples of each bin. With avg, this equals `torchvision.ops.roi_align`.

    Args:
        input: (N, C, H, W) features. Channels-last is read in place and is the faster format.
        boxes: as for `roi_pool`.
        output_size: the grid's side, or its rows and columns.
        spatial_scale: cells for each unit of the boxes, such as 1/16 for a stride of 16 pixels.
        sampling_ratio: samples along each side of a bin; if 0 or less, one for each cell begun.
        aligned: whether a cell's value lies at its centre, as in Detectron2, or at its corner.
        reduction: a name, a `Reduction`, or a function that reduces the last dimension.
        training: whether a random reduction draws or gives its expectation.

    Returns:
        (K, C, rows, columns) in the dtype and memory format of `input`. A sample more than a cell
        off the map is a 0 that counts.
    """
    grid = as_pair("output_size", output_size)
    bins = BoxBins(
        [input],
        boxes,
        list(grid),
        [spatial_scale],
        channels_last=memory_format(input) == torch.channels_last,
        sampling_ratio=check_ratio(sampling_ratio),
        aligned=bool(aligned),
    )
    return as_grid(pool(bins, reduction, training), grid, like=input)


class RoIAlign(PoolingLayer):
    """See `roi_align`."""

    def __init__(
        self,
        output_size: Size2d,
        spatial_scale: float,
        sampling_ratio: int = -1,
        aligned: bool = False,
        reduction: ReductionLike = "avg",
    ) -> None:
        super().__init__(reduction)
        self.output_size = as_pair("output_size", output_size)
        (self.spatial_scale,) = check_scales([spatial_scale])
        self.sampling_ratio, self.aligned = check_ratio(sampling_ratio), aligned

    def forward(self, input: Tensor, rois: Boxes) -> Tensor:
        options = self.output_size, self.spatial_scale, self.sampling_ratio, self.aligned
        return roi_align(input, rois, *options, self.reduction, training=self.training)


def check_ratio(sampling_ratio: int) -> int:
    if sampling_ratio % 1 or sampling_ratio > MOST_RATIO:
        raise ValueError(
            f"sampling_ratio must be a whole number of at most {MOST_RATIO}, got {sampling_ratio}"
        )
    return max(int(sampling_ratio), -1)
