"""The GPU backend: one Triton launch for each map, with no wait for the device."""

import torch
import triton
from torch import Tensor

from pooling.geometry import count_bins
from pooling.kernels.gpu.program import do_nothing, visit_bins
from pooling.kernels.job import Job

WARP, MOST_WARPS = 32, 4
# Channels for each thread, as timed on an H100. Four make 128-bit loads of fp32, but then a warp's
# atomic additions lie apart. That costs most in RoIAlign, which has four of them for each sample.
READING, ADDING_TO_CELLS, ADDING_TO_SAMPLES = 4, 2, 1


def forward(job: Job, channels_last: bool) -> Tensor:
    pooled = job.maps[0].new_empty(len(job.rois), count_bins(job.grids), job.maps[0].shape[1])
    unused = pooled.new_empty(1, dtype=torch.promote_types(pooled.dtype, torch.float32))
    _launch(job, pooled, [unused] * len(job.maps), None, backward=False)
    return pooled.mT if channels_last else pooled.mT.contiguous()


def backward(job: Job, grad: Tensor, learns_p: bool) -> tuple[list[Tensor], Tensor]:
    wide = torch.promote_types(grad.dtype, torch.float32)
    sums = [grad.new_zeros(each.permute(0, 2, 3, 1).shape, dtype=wide) for each in job.maps]
    tasks = len(job.rois) * sum(job.grids[::2])
    shares = grad.new_zeros(tasks, grad.shape[1], dtype=wide) if learns_p else None
    _launch(job, grad.mT.contiguous(), sums, shares, backward=True)
    grad_p = grad.new_zeros((), dtype=torch.float64) if shares is None else shares.sum().double()
    return [each.permute(0, 3, 1, 2) for each in sums], grad_p


def try_out(index: int) -> None:
    """Build, load and launch a program on this GPU, or raise whatever stands in the way."""
    with torch.cuda.device(index):
        do_nothing[(1,)](0)


def _launch(
    job: Job, values: Tensor, sums: list[Tensor], grad_p: Tensor | None, backward: bool
) -> None:
    images, channels = job.maps[0].shape[:2]
    rows = sum(job.grids[::2])
    programs = tasks = len(job.rois) * rows
    if not tasks:
        return
    adding = ADDING_TO_CELLS if job.sampling_ratio is None else ADDING_TO_SAMPLES
    per_warp = WARP * (adding if backward else READING)
    block = min(max(triton.next_power_of_2(channels), WARP), MOST_WARPS * per_warp)
    if backward and torch.are_deterministic_algorithms_enabled():
        programs, block = 1, WARP  # One thread adds up each channel, box after box.
    boxes = job.rois.contiguous(), job.choice.contiguous()
    with torch.cuda.device_of(values):
        for m, features in enumerate(job.maps):
            visit_bins[programs, triton.cdiv(channels, block)](
                features.permute(0, 2, 3, 1).contiguous(),
                sums[m],
                *boxes,
                job.option,
                values,
                grad_p,
                m,
                job.scales[m],
                tasks,
                images,
                *features.shape[2:],
                channels,
                GRIDS=tuple(job.grids),
                ROWS=rows,
                BINS=count_bins(job.grids),
                RATIO=job.sampling_ratio,
                ALIGNED=job.aligned,
                KIND=job.reduction,
                BACKWARD=backward,
                LEARNS_P=grad_p is not None,
                BLOCK=block,
                num_warps=max(block // per_warp, 1),
                enable_fp_fusion=False,  # It would move samples across the map's edge.
            )
