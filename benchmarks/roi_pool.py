"""`python -m benchmarks.roi_pool [DEVICE]`: max RoI pooling beside torchvision's."""

import torchvision

import pooling
from benchmarks.roi_race import beside_torchvision, workloads

if __name__ == "__main__":
    for workload in workloads():
        beside_torchvision(pooling.roi_pool, torchvision.ops.roi_pool, *workload)
