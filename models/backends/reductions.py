"""The head's reductions at inference, each in terms of a maximum and a mean over bins.

They hold because the feature pyramid is never negative, and serve arrays and tensors alike.
"""

from collections.abc import Callable, Sequence
from typing import Any

Pool = Callable[[Sequence[Any]], Any]


def reduce_bins(name: str, maps: Sequence[Any], largest: Pool, mean: Pool) -> Any:
    match name:
        case "max":
            return largest(maps)
        case "avg":
            return mean(maps)
        case "mixed":
            return (largest(maps) + mean(maps)) / 2
        case "lp":
            return mean([each * each for each in maps]) ** 0.5
        case "stochastic":
            return mean([each * each for each in maps]) / mean(maps).clip(min=1e-20)
    raise ValueError(f"the reduction {name!r} runs in the torch runtime only")
