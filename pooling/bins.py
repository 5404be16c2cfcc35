"""The bins of boxes as regions, and the checks on boxes that both RoI operators share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from pooling.geometry import choose_maps, flat_sizes, locate_bins
from pooling.kernels.ops import BACKENDS, pool_bins
from pooling.regions import Rectangles, Regions

Boxes = Tensor | Sequence[Tensor]


class BoxBins(Regions):
    """Each box cut into one or more grids, on the map that suits its size."""

    def __init__(
        self,
        maps: Sequence[Tensor],
        boxes: Boxes,
        grids: list[int],
        scales: Sequence[float],
        channels_last: bool,
    ) -> None:
        super().__init__(maps)
        self.scales = check_scales(scales)
        if len(maps) != len(scales):
            raise ValueError(f"got {len(maps)} feature maps but {len(scales)} spatial scales")
        kinds = [(each.shape[:2], each.dtype, each.device) for each in maps]
        if any(kind != kinds[0] for kind in kinds):
            raise ValueError("feature maps must agree in batch size, channels, dtype and device")
        self.rois = _as_rois(boxes, maps[0].device)
        self.choice = choose_maps(self.rois[:, 1:], self.scales)
        self.grids = grids
        self.channels_last = channels_last

    def rectangles(self) -> Rectangles:
        images, sizes = self.maps[0].shape[0], flat_sizes(self.maps)
        fields = locate_bins(self.rois, self.choice, images, sizes, self.scales, self.grids)
        return Rectangles(*fields.unbind())

    def max(self) -> Tensor:
        return self._fused(mean=False) if self.rois.device.type in BACKENDS else super().max()

    def mean(self) -> Tensor:
        return self._fused(mean=True) if self.rois.device.type in BACKENDS else super().mean()

    def _fused(self, mean: bool) -> Tensor:
        options = self.scales, self.grids, mean, self.channels_last
        pooled: Tensor = pool_bins(self.maps, self.rois, self.choice, *options)
        return pooled


def check_scales(scales: Sequence[float]) -> list[float]:
    if not scales or not all(0 < scale < math.inf for scale in scales):
        raise ValueError(f"spatial scales must be positive and finite, got {list(scales)}")
    if any(scales[i] < scales[i + 1] for i in range(len(scales) - 1)):
        raise ValueError(f"spatial scales must run from fine to coarse, got {list(scales)}")
    return [float(scale) for scale in scales]


def _as_rois(boxes: Boxes, device: torch.device) -> Tensor:
    """Return (K, 5) fp32 rows of image index and corners."""
    if isinstance(boxes, Tensor):
        if boxes.ndim != 2 or boxes.shape[1] != 5:
            raise ValueError(f"a tensor of boxes must be (K, 5), got shape {tuple(boxes.shape)}")
        rois = boxes.float()
    elif any(each.ndim != 2 or each.shape[1] != 4 for each in boxes):
        raise ValueError("a list of boxes must hold one (L, 4) tensor for each image")
    else:
        rows = [pad(each.float(), (1, 0), value=image) for image, each in enumerate(boxes)]
        rois = torch.cat(rows) if rows else torch.empty(0, 5, dtype=torch.float32, device=device)
    if rois.device != device:
        raise ValueError(f"the boxes are on {rois.device} but the features are on {device}")
    return rois.detach()
