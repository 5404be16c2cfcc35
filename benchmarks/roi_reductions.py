"""`python -m benchmarks.roi_reductions [DEVICE]`: what each reduction over boxes costs."""

from functools import partial
from operator import truediv

import torch
from torch import nn

from benchmarks.roi_race import SHAPES, Operator, compare, passes, workloads
from pooling import Lp, roi_pool


def operators(device: torch.device) -> dict[str, Operator]:
    return {
        "avg": partial(roi_pool, reduction="avg"),
        "lp, p = 2": partial(roi_pool, reduction="lp"),
        "lp, p = 3": partial(roi_pool, reduction=Lp(3)),
        "lp, p learned": partial(
            roi_pool, reduction=Lp(nn.Parameter(torch.tensor(2.7))).to(device)
        ),
        "stochastic": partial(roi_pool, reduction="stochastic"),
        "stochastic, training": partial(roi_pool, reduction="stochastic", training=True),
    }


if __name__ == "__main__":
    for features, boxes in workloads(SHAPES[-1:]):
        rows = {k: passes(each, features, boxes) for k, each in operators(features.device).items()}
        compare(rows, features.device, "to avg", truediv)
