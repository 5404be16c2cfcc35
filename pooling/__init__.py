"""Pooling for PyTorch: any reduction over windows, pyramids or boxes.

Names load on first use, so that `pooling.arrays` can be imported without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pooling.align import RoIAlign, roi_align
    from pooling.multiscale import MultiScaleRoIAlign
    from pooling.named import (
        AvgPool2d,
        LpPool2d,
        MaxPool2d,
        MixedPool2d,
        StochasticPool2d,
        avg_pool2d,
        lp_pool2d,
        max_pool2d,
        mixed_pool2d,
        stochastic_pool2d,
    )
    from pooling.pyramid import SpatialPyramidPool, spatial_pyramid_pool
    from pooling.reductions import Avg, Lp, Max, Mixed, Reduction, Stochastic
    from pooling.regions import Regions
    from pooling.roi import RoIPool, roi_pool
    from pooling.roi_pyramid import RoIPyramidPool, roi_pyramid_pool
    from pooling.swap import replace_pooling
    from pooling.window import Pool2d, pool2d

__all__ = [
    "Avg",
    "AvgPool2d",
    "Lp",
    "LpPool2d",
    "Max",
    "MaxPool2d",
    "Mixed",
    "MixedPool2d",
    "MultiScaleRoIAlign",
    "Pool2d",
    "Reduction",
    "Regions",
    "RoIAlign",
    "RoIPool",
    "RoIPyramidPool",
    "SpatialPyramidPool",
    "Stochastic",
    "StochasticPool2d",
    "avg_pool2d",
    "lp_pool2d",
    "max_pool2d",
    "mixed_pool2d",
    "pool2d",
    "replace_pooling",
    "roi_align",
    "roi_pool",
    "roi_pyramid_pool",
    "spatial_pyramid_pool",
    "stochastic_pool2d",
]

_MODULES = (
    "reductions",
    "regions",
    "named",
    "pyramid",
    "roi",
    "align",
    "multiscale",
    "roi_pyramid",
    "swap",
    "window",
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'pooling' has no attribute {name!r}")
    try:
        import_module("torch")
    except ModuleNotFoundError:
        raise ImportError(f"pooling.{name} needs PyTorch: install streetpool[torch]") from None
    modules = (import_module(f"pooling.{module}") for module in _MODULES)
    globals()[name] = next(getattr(each, name) for each in modules if hasattr(each, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
