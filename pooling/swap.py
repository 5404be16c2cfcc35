"""Changing the reduction throughout an existing model."""

import copy
import sys
from typing import Any

from torch import nn

from pooling.align import RoIAlign
from pooling.layer import PoolingLayer
from pooling.multiscale import MultiScaleRoIAlign
from pooling.named import MaxPool2d
from pooling.pyramid import AdaptivePool2d
from pooling.reductions import Max, ReductionLike, resolve
from pooling.roi import RoIPool
from pooling.window import Pool2d

Kinds = type[nn.Module] | tuple[type[nn.Module], ...]
ROI_LAYERS = RoIPool, RoIAlign, MultiScaleRoIAlign


def replace_pooling(
    model: nn.Module, reduction: ReductionLike, only: Kinds = nn.Module
) -> nn.Module:
    """Give every 2-D pooling layer of `model` this reduction, in place, and return the model.

    It replaces PyTorch's max, average, Lp and adaptive layers, torchvision's `RoIPool`, `RoIAlign`
    and `MultiScaleRoIAlign`, and this package's layers, or `only` those of some types. Regions and
    output shapes stay as they were. The layers share the reduction, and so anything that it learns.
    A layer that cannot be matched, or nothing to replace, is a `ValueError` that changes nothing.
    """
    resolve(reduction)
    replacements = {}
    for name, layer in model.named_modules(remove_duplicate=False):
        if _is_wanted(layer, only) and (new := _counterpart(layer, reduction)) is not None:
            _refuse_extras(name, layer, reduction)
            replacements[name] = new.train(layer.training)
    if not replacements:
        kinds = " or ".join(each.__name__ for each in (only if isinstance(only, tuple) else [only]))
        wanted = "" if only is nn.Module else f" of type {kinds}"
        raise ValueError(f"{type(model).__name__} has no 2-D pooling layer{wanted} to replace")
    if "" in replacements:
        return replacements[""]
    for name, new in replacements.items():
        model.set_submodule(name, new)
    return model


def _is_wanted(layer: nn.Module, only: Kinds) -> bool:
    """torchvision's layers and their namesakes here count as one type, so a swap can be redone."""
    ops, kinds = sys.modules.get("torchvision.ops"), only if isinstance(only, tuple) else (only,)
    twins = [(ours, getattr(ops, ours.__name__)) for ours in ROI_LAYERS if ops]
    return isinstance(layer, kinds) or any(
        isinstance(layer, twin) for twin in twins if set(twin) & set(kinds)
    )


def _counterpart(layer: Any, reduction: ReductionLike) -> nn.Module | None:
    if isinstance(layer, PoolingLayer):
        new = copy.deepcopy(layer)
        del new.reduction  # A module's slot would accept only another module.
        new.reduction = reduction
        return new
    if isinstance(layer, nn.MaxPool2d | nn.AvgPool2d | nn.LPPool2d):
        window = layer.kernel_size, layer.stride or None, getattr(layer, "padding", 0)
        dilation = getattr(layer, "dilation", 1)
        if getattr(layer, "return_indices", False):
            return MaxPool2d(*window, dilation, return_indices=True, ceil_mode=layer.ceil_mode)
        return Pool2d(*window, reduction, dilation=dilation, ceil_mode=layer.ceil_mode)
    if isinstance(layer, nn.AdaptiveMaxPool2d | nn.AdaptiveAvgPool2d):
        return AdaptivePool2d(layer.output_size, reduction)
    # A model can hold torchvision's layers only if torchvision is loaded already.
    if not (ops := sys.modules.get("torchvision.ops")):
        return None
    if isinstance(layer, ops.RoIPool):
        return RoIPool(layer.output_size, layer.spatial_scale, reduction)
    if isinstance(layer, ops.RoIAlign):
        sampling = layer.sampling_ratio, layer.aligned
        return RoIAlign(layer.output_size, layer.spatial_scale, *sampling, reduction)
    if isinstance(layer, ops.MultiScaleRoIAlign):
        pooler = MultiScaleRoIAlign(
            layer.featmap_names,
            layer.output_size,
            layer.sampling_ratio,
            reduction,
            canonical_scale=layer.canonical_scale,
            canonical_level=layer.canonical_level,
        )
        pooler.scales = layer.scales
        return pooler
    return None


def _refuse_extras(name: str, layer: nn.Module, reduction: ReductionLike) -> None:
    keeps_indices = resolve(reduction) == Max() and isinstance(layer, nn.MaxPool2d | MaxPool2d)
    stock = type(layer).forward.__module__.startswith(("torch.nn.", "torchvision.ops."))
    extras = {
        "returns indices": getattr(layer, "return_indices", False) and not keeps_indices,
        "has its own divisor": getattr(layer, "divisor_override", None),
        "has its own forward method": not stock and not isinstance(layer, PoolingLayer),
    }
    if extra := next(filter(extras.get, extras), None):
        raise ValueError(f"cannot replace {name or layer}: it {extra}")
