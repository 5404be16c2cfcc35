"""Measuring, on training crops, the ranges that int8 needs."""

import torch

from models.checkpoint import Arrays
from models.export.int8 import measure_ranges
from models.network import Network
from models.training.crops import Crops
from models.training.frozen import trunk_ranges
from models.training.losses import compute_losses

BATCHES, BATCH = 8, 8
TRUNK_CROPS = 32


def calibrate(network: Network, crops: Crops) -> Arrays:
    """Return the ranges of the trained layers, which see proposals as they do in training."""
    device = next(network.eval().parameters()).device
    batches = (crops[step, 0, BATCH].to(device) for step in range(BATCHES))
    with torch.compiler.set_stance("force_eager"):  # A fused trunk would compile again for these.
        return measure_ranges(network, lambda: [compute_losses(network, each) for each in batches])


def frozen_ranges(network: Network, known: Arrays, crops: Crops) -> Arrays:
    """Return the ranges of a frozen trunk, which training leaves true. They are measured once."""
    if kept := trunk_ranges(known):
        return kept
    images = crops[0, 0, TRUNK_CROPS].pixels
    return measure_ranges(network, lambda: [network.trunk(each[None])[-1] for each in images])
