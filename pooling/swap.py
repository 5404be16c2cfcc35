"""Changing the reduction throughout an existing model."""

import copy
import sys
from collections.abc import Sequence

from torch import Tensor, nn

from pooling.layer import PoolingLayer, as_grid, as_pair
from pooling.pyramid import AdaptiveBins
from pooling.reductions import ReductionLike, pool, resolve
from pooling.roi import RoIPool
from pooling.window import Pool2d


def replace_pooling(
    model: nn.Module,
    reduction: ReductionLike,
    only: type[nn.Module] | tuple[type[nn.Module], ...] = nn.Module,
) -> nn.Module:
    """Give every 2-D pooling layer of `model` this reduction, in place, and return the model.

    It replaces PyTorch's max, average, Lp and adaptive layers, torchvision's `RoIPool` and this
    package's layers, or `only` those of some types. Regions and output shapes stay as they were.
    A layer that cannot be matched is a `ValueError`, and then nothing has changed.
    """
    resolve(reduction)
    replacements = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if isinstance(layer, only) and (new := _counterpart(name, layer, reduction)) is not None:
            new.training = layer.training
            replacements[name] = new
    if "" in replacements:
        return replacements[""]
    for name, new in replacements.items():
        model.set_submodule(name, new)
    return model


def _counterpart(name: str, layer: nn.Module, reduction: ReductionLike) -> nn.Module | None:
    if isinstance(layer, PoolingLayer):
        new = copy.deepcopy(layer)
        del new.reduction  # A module's slot would accept only another module.
        new.reduction = reduction
        return new
    if isinstance(layer, nn.MaxPool2d | nn.AvgPool2d | nn.LPPool2d):
        _refuse_extras(name, layer)
        window = layer.kernel_size, layer.stride or None, getattr(layer, "padding", 0)
        return Pool2d(*window, reduction, ceil_mode=layer.ceil_mode)
    if isinstance(layer, nn.AdaptiveMaxPool2d | nn.AdaptiveAvgPool2d):
        _refuse_extras(name, layer)
        return AdaptivePool2d(layer.output_size, reduction)
    # A model can hold torchvision's layer only if torchvision is loaded already.
    if (ops := sys.modules.get("torchvision.ops")) and isinstance(layer, ops.RoIPool):
        return RoIPool(layer.output_size, layer.spatial_scale, reduction)
    return None


def _refuse_extras(name: str, layer: nn.Module) -> None:
    extras = {
        "is dilated": as_pair("dilation", getattr(layer, "dilation", 1)) != (1, 1),
        "returns indices": getattr(layer, "return_indices", False),
        "has its own divisor": getattr(layer, "divisor_override", None),
        "has its own forward method": not type(layer).forward.__module__.startswith("torch.nn."),
    }
    if extra := next(filter(extras.get, extras), None):
        raise ValueError(f"cannot replace {name or layer}: it {extra}")


class AdaptivePool2d(PoolingLayer):
    """Stands in for PyTorch's adaptive layers, where a size of None keeps that axis."""

    def __init__(
        self, output_size: int | Sequence[int | None] | None, reduction: ReductionLike
    ) -> None:
        super().__init__(reduction)
        self.output_size = output_size if isinstance(output_size, Sequence) else (output_size,) * 2

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 3:
            return self.forward(input[None])[0]
        rows, columns = self.output_size
        grid = rows or input.shape[2], columns or input.shape[3]
        return as_grid(
            pool(AdaptiveBins(input, [grid]), self.reduction, self.training), grid, input
        )
