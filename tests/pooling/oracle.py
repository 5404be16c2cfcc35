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
    "lp": lambda a: torch.linalg.vector_norm(a, dim=-1) / math.sqrt(a.shape[-1]),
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


def sample_points(low, high, scale, bins, ratio, aligned):
    low, high = (edge * scale - 0.5 * aligned for edge in (low, high))
    size = (high - low if aligned else max(high - low, 1)) / bins
    count = ratio if ratio > 0 else math.ceil(size)
    return [[low + (i + (n + 0.5) / count) * size for n in range(count)] for i in range(bins)]


def tents(points, length):
    """Return the (points, length) weights of linear interpolation."""
    at = torch.tensor(points, dtype=torch.double)[:, None]
    weights = (1 - (at.clamp(0, length - 1) - torch.arange(length)).abs()).clamp(min=0)
    return weights * ((at >= -1) & (at <= length))


def roi_align(input, rois, grid, scale, reduction, ratio=-1, aligned=False):
    def one(image, ys, xs):
        down, across = tents(ys, image.shape[1]).to(image), tents(xs, image.shape[2]).to(image)
        samples = (down @ image @ across.T).flatten(1)
        return FORMULAS[reduction](samples) if samples.shape[1] else samples.sum(1)

    pooled = []
    for index, x1, y1, x2, y2 in rois.tolist():
        rows = sample_points(y1, y2, scale, grid[0], ratio, aligned)
        columns = sample_points(x1, x2, scale, grid[1], ratio, aligned)
        bins = [one(input[int(index)].double(), ys, xs) for ys in rows for xs in columns]
        pooled.append(torch.stack(bins, 1).unflatten(1, grid))
    return torch.stack(pooled).to(input.dtype)


def pyramid_pool(input, levels, reduction):
    def spans(length, n):
        return [(math.floor(i * length / n), math.ceil((i + 1) * length / n)) for i in range(n)]

    height, width = input.shape[2:]
    grids = [pool_grid(input, spans(height, n), spans(width, n), reduction) for n in levels]
    return torch.cat([grid.flatten(1) for grid in grids], 1)


def window_pool(input, kernel, stride, padding, reduction, dilation=(1, 1)):
    rows, columns = (
        [
            [cell for cell in range(at, at + d * k, d) if 0 <= cell < length]
            for at in range(-p, length + p - d * (k - 1), s)
        ]
        for length, k, s, p, d in zip(
            input.shape[2:], kernel, stride, padding, dilation, strict=True
        )
    )
    pooled = [
        FORMULAS[reduction](input[..., r, :][..., c].flatten(2)) for r in rows for c in columns
    ]
    return torch.stack(pooled, 2).unflatten(2, (len(rows), len(columns)))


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
