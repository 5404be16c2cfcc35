"""The CPU backend: tensors in, Numba loops on PyTorch's share of threads, tensors out."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pooling.geometry import count_bins, pairs, usable
from pooling.kernels import cpu_loops
from pooling.kernels.cpu_loops import Array

# With fewer output values than this, a thread costs more to start than it saves.
VALUES_PER_THREAD = 500_000
CACHE_LINE = 64


def forward(
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
    channels_last: bool,
) -> Tensor:
    usable(rois, len(maps[0]))
    arrays, bins, channels = _cells(maps), count_bins(grids), maps[0].shape[1]
    tile = (bins, channels) if channels_last else (channels, bins)
    out = _aligned(np.empty, (len(rois), *tile), arrays[0])
    arguments = arrays, _boxes(rois, choice, scales, grids), mean, channels_last, out
    _share(lambda first, last: cpu_loops.forward(first, last, *arguments), len(rois), out.size)
    pooled = torch.from_numpy(out).to(maps[0].dtype)
    # Detached, or autograd would take it for a view and forbid changing it in place.
    return pooled.mT.detach() if channels_last else pooled


def backward(
    grad: Tensor,
    maps: list[Tensor],
    rois: Tensor,
    choice: Tensor,
    scales: list[float],
    grids: list[int],
    mean: bool,
) -> list[Tensor]:
    usable(rois, len(maps[0]))
    arrays, rows = _cells(maps), maps[0].shape[2]
    sums = tuple(_aligned(np.zeros, each.shape, each) for each in arrays)
    arguments = arrays, _boxes(rois, choice, scales, grids), mean, _array(grad.mT), sums
    _share(lambda first, last: cpu_loops.backward(first, last, *arguments), rows, grad.numel())
    return [torch.from_numpy(each).to(grad.dtype).permute(0, 3, 1, 2) for each in sums]


def _aligned(allocate: Callable[..., Array], shape: tuple[int, ...], like: Array) -> Array:
    """Allocate with NumPy, whose huge pages spare most page faults, from a cache line's start."""
    size = math.prod(shape)
    spare = allocate(size + CACHE_LINE, like.dtype)
    start = -spare.ctypes.data % CACHE_LINE // like.itemsize
    return spare[start : start + size].reshape(shape)


def _cells(maps: list[Tensor]) -> tuple[Array, ...]:
    return tuple(_array(each.permute(0, 2, 3, 1).contiguous()) for each in maps)


def _array(tensor: Tensor) -> Array:
    """View a tensor in at least fp32: Numba has no half-precision arithmetic."""
    return tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32)).numpy()


def _boxes(
    rois: Tensor, choice: Tensor, scales: list[float], grids: list[int]
) -> tuple[Array, Array, Array, Array]:
    return (
        rois.detach().contiguous().numpy(),
        choice.contiguous().numpy(),
        np.array(scales, np.float32),
        np.array(pairs(grids), np.int64),
    )


def _share(work: Callable[[int, int], None], items: int, values: int) -> None:
    """Run `work` on ranges of items. No thread outlives the call, so forking stays safe."""
    threads = min(torch.get_num_threads(), items, values // VALUES_PER_THREAD)
    if threads <= 1:
        work(0, items)
        return
    own, *others = pairwise(items * i // threads for i in range(threads + 1))
    with ThreadPoolExecutor(len(others)) as executor:
        futures = [executor.submit(work, *each) for each in others]
        work(*own)
        for future in futures:
            future.result()
