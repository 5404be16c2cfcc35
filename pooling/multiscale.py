"""RoIAlign from the level of a feature pyramid that suits each box (Lin et al. 2017)."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor

from pooling.align import check_ratio
from pooling.bins import BoxBins, Boxes
from pooling.layer import PoolingLayer, Size2d, as_pair
from pooling.reductions import ReductionLike, pool


class MultiScaleRoIAlign(PoolingLayer):
    """The pooler of torchvision's Faster and Mask R-CNN, with any reduction.

    A box whose area has the root `canonical_scale` is read from the map of stride
    2 ** `canonical_level`. As in torchvision, the maps' scales are worked out at the first call.
    """

    def __init__(
        self,
        featmap_names: Sequence[str],
        output_size: Size2d,
        sampling_ratio: int,
        reduction: ReductionLike = "avg",
        *,
        canonical_scale: int = 224,
        canonical_level: int = 4,
    ) -> None:
        super().__init__(reduction)
        self.featmap_names = list(featmap_names)
        self.output_size = as_pair("output_size", output_size)
        self.sampling_ratio = check_ratio(sampling_ratio)
        self.canonical_scale, self.canonical_level = canonical_scale, canonical_level
        self.scales: list[float] | None = None

    def forward(
        self, x: Mapping[str, Tensor], boxes: Boxes, image_shapes: Sequence[tuple[int, int]]
    ) -> Tensor:
        """Pool named (N, C, H, W) maps, from fine to coarse, to (K, C, rows, columns)."""
        maps = [each for name, each in x.items() if name in self.featmap_names]
        if not maps:
            raise ValueError(f"none of {self.featmap_names} is among the maps, {list(x)}")
        if self.scales is None:
            height = max(shape[0] for shape in image_shapes)
            self.scales = [2.0 ** round(math.log2(each.shape[2] / height)) for each in maps]
        dtype = reduce(torch.promote_types, [each.dtype for each in maps])  # Autocast mixes them.
        bins = BoxBins(
            [each.to(dtype) for each in maps],
            boxes,
            list(self.output_size),
            self.scales,
            sampling_ratio=self.sampling_ratio,
            choose_maps=self._choose_maps,
        )
        return pool(bins, self.reduction, self.training).unflatten(2, self.output_size).contiguous()

    def _choose_maps(self, boxes: Tensor, scales: list[float]) -> Tensor:
        """The paper's equation 1, rounded as in torchvision."""
        side = (boxes[:, 2:] - boxes[:, :2]).prod(1).sqrt()
        level = (self.canonical_level + (side / self.canonical_scale).log2() + 1e-6).floor()
        choice = torch.zeros_like(side, dtype=torch.int64)
        for scale in scales[1:]:
            choice = choice + (level >= -math.log2(scale))
        return choice
