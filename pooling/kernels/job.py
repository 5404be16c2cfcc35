"""What a kernel is asked to pool."""

from typing import NamedTuple

from torch import Tensor


class Job(NamedTuple):
    maps: list[Tensor]  # (N, C, H, W) each.
    rois: Tensor  # (K, 5) fp32 rows of image index and corners.
    choice: Tensor  # (K,) the map that each box is pooled from.
    option: Tensor | None  # One number: p for "lp", and a seed for "draw".
    scales: list[float]
    grids: list[int]  # Rows, columns, rows, columns and so on.
    sampling_ratio: int | None  # RoIAlign's, or None for whole cells.
    aligned: bool
    reduction: str  # "max", "mean", "lp", or stochastic pooling's "draw" or "expectation".
