"""`python -m benchmarks.roi_align [DEVICE]`: RoIAlign as in Faster R-CNN, beside torchvision's."""

from functools import partial

import torchvision

import pooling
from benchmarks.roi_race import beside_torchvision, workloads

if __name__ == "__main__":
    ours, theirs = (
        partial(each.roi_align, sampling_ratio=2) for each in (pooling, torchvision.ops)
    )
    for workload in workloads():
        beside_torchvision(ours, theirs, *workload)
