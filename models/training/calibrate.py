"""Measuring, on training crops, the ranges that int8 needs."""

from torch import nn

from models.network import Network
from models.network.detr import Detr
from models.quantize import Ranges, measure_ranges
from models.training.crops import Crops
from models.training.losses import compute_losses

BATCHES, BATCH = 8, 8
DETR_CROPS = 32


def calibrate(network: Network, detr: nn.Module | None, crops: Crops) -> Ranges:
    """Return the ranges of the trained layers, which see proposals as they do in training."""
    device = next(network.eval().parameters()).device
    batches = (crops[step, 0, BATCH].to(device) for step in range(BATCHES))
    return measure_ranges(network, lambda: [compute_losses(network, detr, b) for b in batches])


def calibrate_detr(detr: Detr, crops: Crops) -> Ranges:
    images = crops[0, 0, DETR_CROPS].pixels
    return measure_ranges(detr, lambda: [detr(pixels[None])[0] for pixels in images])


def of_detr(ranges: Ranges) -> Ranges:
    """Keep the ranges that training leaves true, since DETR is frozen."""
    return {name: each for name, each in ranges.items() if name.startswith("stock.")}
