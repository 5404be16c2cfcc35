"""The CPU backend: tensors in, Numba loops on PyTorch's threads, tensors out."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pooling.kernels.cpu import loops, reductions, regions
from pooling.kernels.cpu.arguments import Boxes, Level, aligned, prepare, read_only
from pooling.kernels.cpu.jit import Array
from pooling.kernels.cpu.threads import run_parts
from pooling.kernels.cpu.transpose import transpose_all
from pooling.kernels.cpu.vectors import LANES
from pooling.kernels.job import Job
from pooling.limits import SPARE_SAMPLES

# With fewer output values than this, a thread costs more to wake than it saves.
VALUES_PER_THREAD = 200_000


def forward(job: Job, channels_last: bool) -> Tensor:
    levels, boxes = _prepare(job)
    count, bins, like = len(boxes.rois), len(boxes.bins), levels[0].features
    channels = like.shape[3]
    out = aligned((count, bins, channels) if channels_last else (count, channels, bins), like)
    parts, reduction = _threads(out.size), _reduction(job, np.empty(0, out.dtype))

    def work(part: int) -> None:
        tile = None if channels_last else _tile(bins, channels, like)
        how = boxes, _region(job, boxes), reduction, boxes.new_spans(), tile
        for owned, features, scale in levels:
            share = owned[len(owned) * part // parts : len(owned) * (part + 1) // parts]
            loops.forward(share, features, scale, *how, out)

    run_parts(work, parts)
    pooled = torch.from_numpy(out).to(job.maps[0].dtype)
    return pooled.mT if channels_last else pooled


def backward(job: Job, grad: Tensor, learns_p: bool) -> tuple[list[Tensor], Tensor]:
    """Threads own images and channels, not boxes, so they never collide and sums have one order."""
    levels, boxes = _prepare(job)
    channels_last, channels = grad.mT.is_contiguous(), grad.shape[1]
    owed = read_only(_array(grad.mT if channels_last else grad))
    sums = [aligned(level.features.shape, owed, np.zeros) for level in levels]
    threads, vectors = _threads(owed.size), math.ceil(channels / LANES)
    groups = math.gcd(threads, len(job.maps[0]))
    group_of, bands = boxes.rois[:, 0].astype(np.int64) % groups, min(threads // groups, vectors)

    def work(part: int) -> float:
        band, group = divmod(part, groups)
        low, high = (min(vectors * i // bands * LANES, channels) for i in (band, band + 1))
        tile = None if channels_last else _tile(len(boxes.bins), high - low, owed)
        grad_p = np.zeros(channels * learns_p, owed.dtype)
        how = boxes, _region(job, boxes), _reduction(job, grad_p), boxes.new_spans(), tile
        for (owned, features, scale), totals in zip(levels, sums, strict=True):
            share = owned[group_of[owned] == group]
            loops.backward(share, features, scale, *how, owed, low, high, totals)
        return float(grad_p.sum())

    grad_p = sum(run_parts(work, groups * bands))
    return list(map(_like_map, sums, job.maps)), torch.tensor(grad_p, dtype=torch.float64)


def _prepare(job: Job) -> tuple[list[Level], Boxes]:
    maps = [_channels_last(each) for each in job.maps]
    return prepare(maps, job.rois.numpy(), job.choice.numpy(), job.scales, job.grids)


def _channels_last(features: Tensor) -> Array:
    cells = features.permute(0, 2, 3, 1)
    if cells.is_contiguous() or not features.is_contiguous():
        return _array(cells)
    return _transposed(_array(features.flatten(2))).reshape(cells.shape)


def _like_map(sums: Array, features: Tensor) -> Tensor:
    """Return (N, H, W, C) `sums` as an (N, C, H, W) tensor, and contiguous if `features` are."""
    if not features.is_contiguous():
        return torch.from_numpy(sums).permute(0, 3, 1, 2)
    images, height, width, channels = sums.shape
    planes = _transposed(sums.reshape(images, height * width, channels))
    return torch.from_numpy(planes.reshape(features.shape))


def _transposed(source: Array) -> Array:
    """Swap the last two of three axes. PyTorch would copy value by value."""
    target, parts = aligned(source.mT.shape, source), _threads(source.size)
    run_parts(lambda part: transpose_all(read_only(source), target, part, parts), parts)
    return target


def _array(tensor: Tensor) -> Array:
    """View a tensor in at least fp32: Numba has no half-precision arithmetic."""
    wide = torch.promote_types(tensor.dtype, torch.float32)
    return tensor.detach().contiguous().to(wide).numpy()


def _threads(values: int) -> int:
    return max(min(torch.get_num_threads(), values // VALUES_PER_THREAD), 1)


def _tile(bins: int, channels: int, like: Array) -> Array:
    """Rows are an odd number of cache lines long, so a column is spread over the cache's sets."""
    return aligned((bins, math.ceil(channels / LANES) * LANES + LANES // 2), like, np.zeros)


def _region(job: Job, boxes: Boxes) -> Any:
    """Describe the bins, with scratch for one thread."""
    if job.sampling_ratio is None:
        return regions.Cells()
    longest = max(max(each.shape[2:]) for each in job.maps)
    room = job.sampling_ratio if job.sampling_ratio > 0 else 2 * longest + SPARE_SAMPLES
    scratch = (np.empty(2 * room * len(boxes.cuts), kind) for kind in (np.int64, np.float32))
    kind = regions.Taps if job.reduction == "mean" else regions.Samples
    return kind(job.sampling_ratio, job.aligned, room, *scratch)


def _reduction(job: Job, grad_p: Array) -> Any:
    if job.option is None:
        plain = {"max": reductions.Max, "mean": reductions.Mean}
        return plain.get(job.reduction, reductions.Expectation)()
    if job.reduction == "lp":
        return reductions.Lp(float(job.option.detach()), grad_p)
    return reductions.Draw(int(job.option))
