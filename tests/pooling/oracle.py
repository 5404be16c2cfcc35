"""The definitions, one region at a time. Nothing here comes from the package."""

import math

import numpy as np
import torch


def stochastic(a):
    weight = a.clamp(min=0)
    total = weight.sum(-1)
    return (weight**2).sum(-1) / torch.where(total > 0, total, 1)


FORMULAS = {
    "max": lambda a: a.max(-1).values,
    "avg": lambda a: a.mean(-1),
    "mixed": lambda a: (a.max(-1).values + a.mean(-1)) / 2,
    "lp": lambda a: (a**2).mean(-1).sqrt(),
    "stochastic": stochastic,
}
REDUCTIONS = list(FORMULAS)


def pool_grid(image, rows, columns, reduction):
    """Reduce (..., H, W) over spans of rows by spans of columns."""

    def one(top, bottom, left, right):
        cells = image[..., top:bottom, left:right].flatten(-2)
        return FORMULAS[reduction](cells) if cells.shape[-1] else cells.sum(-1)

    return torch.stack([torch.stack([one(*r, *c) for c in columns], -1) for r in rows], -2)


def box_spans(low, high, scale, bins, length):
    start, end = (float(np.float32(edge) * np.float32(scale)) for edge in (low, high))
    start, end = (int(math.copysign(math.floor(abs(edge) + 0.5), edge)) for edge in (start, end))
    size = np.float32(max(end - start + 1, 1)) / np.float32(bins)
    edges = [np.float32(i) * size for i in range(bins + 1)]
    spans = [(math.floor(edges[i]) + start, math.ceil(edges[i + 1]) + start) for i in range(bins)]
    return [tuple(min(max(edge, 0), length) for edge in span) for span in spans]


def roi_pool(input, rois, grid, scale, reduction):
    pooled = []
    for index, x1, y1, x2, y2 in rois.tolist():
        rows = box_spans(y1, y2, scale, grid[0], input.shape[2])
        columns = box_spans(x1, x2, scale, grid[1], input.shape[3])
        pooled.append(pool_grid(input[int(index)], rows, columns, reduction))
    return torch.stack(pooled)


def pyramid_pool(input, levels, reduction):
    def spans(length, n):
        return [(math.floor(i * length / n), math.ceil((i + 1) * length / n)) for i in range(n)]

    height, width = input.shape[2:]
    grids = [pool_grid(input, spans(height, n), spans(width, n), reduction) for n in levels]
    return torch.cat([grid.flatten(1) for grid in grids], 1)


def window_pool(input, kernel, stride, padding, reduction):
    rows, columns = (
        [(max(at, 0), min(at + k, length)) for at in range(-p, length + p - k + 1, s)]
        for length, k, s, p in zip(input.shape[2:], kernel, stride, padding, strict=True)
    )
    return pool_grid(input, rows, columns, reduction)


# For two images of 9 by 11 cells at a scale of 1/2.
AWKWARD_BOXES = torch.tensor(
    [
        [0, 2.2, 3.1, 17.0, 14.6],
        [1, 1, 5, 9, 13],  # Every edge is half-way between two cells.
        [1, -1, -3, 5, 5],  # So are these, below zero.
        [0, 15, 12, 4, 2],  # Inverted.
        [1, 14, 10, 40, 33],  # Partly off the map.
        [0, 50, 50, 60, 60],  # Wholly off it.
        [1, 6, 6, 6, 6],  # One cell.
    ]
)
