"""The training loop: a budget, a schedule that fills it, and saves along the way."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from torch import nn
from tqdm import tqdm

from models.checkpoint import Checkpoint
from models.config import CLASSES, DETR, MOBILENET, NetworkConfig
from models.datasets import read_dataset
from models.engine import find_openvino
from models.errors import InputError
from models.hardware import choose_device, usable_cores
from models.network import Network
from models.network.detr import Detr
from models.quantize import lacks_ranges, mark_for_int8
from models.training.calibrate import calibrate, calibrate_detr, of_detr
from models.training.crops import Crops
from models.training.gradients import Gradients, gradient_stream, trainable
from models.training.options import DEFAULT_MINUTES, TrainingOptions
from models.training.state import Progress, Run

log = logging.getLogger(__name__)

# The rate rises for this many steps, or for this share of the budget if that comes first.
WARM_UP_STEPS, WARM_UP_SHARE = 100, 0.1
GREATEST_NORM = 10.0
SAVE_SECONDS = 120
# Crops in a step, and their side.
MOBILENET_CROPS, DETR_CROPS = (16, 320), (8, 416)


def train(options: TrainingOptions) -> None:
    """Train until the budget is spent, and write the checkpoint to `options.out`."""
    state = options.out.with_name(options.out.name + ".resume")
    if options.resume and not state.exists():
        raise InputError(f"nothing to resume: {state} does not exist")
    if state.exists() and not options.resume:
        raise InputError(f"{state} holds an interrupted run: add --resume, or delete that file")
    photos = read_dataset(options.data, options.images, classes=CLASSES).photos
    device = choose_device(options.device)

    torch.manual_seed(options.seed)
    start = _starting_point(options)
    large = start.network.config.uses_detr
    batch, side = DETR_CROPS if large else MOBILENET_CROPS
    # With the crops already seen in the seed, a later stage does not repeat an earlier one.
    seed = options.seed, start.crops_seen
    crops = Crops(photos, options.crop or side, seed, int(options.cache_gb * 2**30), large)
    detr = _frozen_part(start, crops, options, device) if large else None
    run = Run(start, options, device)
    if options.resume:
        run.restore(state)
    _save(run, options.out, state)  # A path that cannot be written fails now, not hours on.
    log.info("Training on %s", device)

    stream = gradient_stream(run.network, detr, crops, options.batch or batch, run.progress.steps)
    with closing(stream):
        _spend_budget(run, stream, options, state)
    run.save_checkpoint(options.out, calibrate(run.average, detr, crops))
    state.unlink()
    log.info("Wrote %s after %d crops", options.out, run.progress.crops)


def _starting_point(options: TrainingOptions) -> Checkpoint:
    """Return `--from` or a new network. A head with other levels has to start afresh."""
    start = Checkpoint.load(options.start) if options.start else None
    fresh = NetworkConfig(DETR if options.backbone == "detr" else MOBILENET)
    old = start.network.config if start else fresh
    config = replace(
        old, pooling=options.pooling or old.pooling, levels=options.levels or old.levels
    )
    if start is None:
        return Checkpoint(Network(config, pretrained=True))
    network = Network(config)
    kept = start.network.state_dict()
    if config.levels != old.levels:
        kept = {name: each for name, each in kept.items() if not name.startswith("head.")}
    network.load_state_dict(kept, strict=False)
    return replace(start, network=network, ranges=of_detr(start.ranges))


def _frozen_part(
    start: Checkpoint, crops: Crops, options: TrainingOptions, device: torch.device
) -> nn.Module:
    """Return DETR as it will serve. Any of its ranges that `start` lacks are measured first."""
    detr = Detr(options.detr)
    if lacks_ranges(detr, start.ranges):
        start.ranges.update(calibrate_detr(detr, crops) | start.ranges)
    if tuned := find_openvino(device):
        mark_for_int8(detr, start.ranges)
        return cast(nn.Module, tuned.CompiledForImages(detr, usable_cores()))
    return detr.to(device)


def _spend_budget(
    run: Run, stream: Iterator[Gradients], options: TrainingOptions, state: Path
) -> None:
    progress, saved = run.progress, time.monotonic()
    began = saved - progress.seconds
    losses: dict[str, float] = {}
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, initial=_spent(progress, options), bar_format=layout, mininterval=2) as bar:
        while (spent := _spent(progress, options)) < 1:
            torch.manual_seed(hash((options.seed, run.start.crops_seen, progress.steps)))
            gradients = next(stream)
            warmth = max((progress.steps + 1) / WARM_UP_STEPS, spent / WARM_UP_SHARE)
            _step(run, gradients, min(warmth, 1) * (1 - spent))
            progress.seconds = time.monotonic() - began

            losses = {k: 0.98 * losses.get(k, v) + 0.02 * v for k, v in gradients.losses.items()}
            bar.set_postfix({"crops": str(progress.crops), **losses}, refresh=False)
            bar.update(_spent(progress, options) - bar.n)
            if time.monotonic() - saved > SAVE_SECONDS:
                _save(run, options.out, state)
                saved = time.monotonic()


def _step(run: Run, gradients: Gradients, rate_share: float) -> None:
    weights = trainable(run.network)
    for weight, gradient in zip(weights, gradients.values, strict=True):
        weight.grad = torch.empty_like(weight).copy_(gradient)
    if not torch.nn.utils.clip_grad_norm_(weights, GREATEST_NORM).isfinite():
        raise InputError(f"training diverged at step {run.progress.steps}: try a lower --rate")
    for optimizer in run.optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * rate_share
        optimizer.step()
    run.progress.steps += 1
    run.progress.crops += gradients.crops
    run.update_average()


def _spent(progress: Progress, options: TrainingOptions) -> float:
    if options.steps:
        return min(1, progress.steps / options.steps)
    return min(1, progress.seconds / 60 / (options.minutes or DEFAULT_MINUTES))


def _save(run: Run, out: Path, state: Path) -> None:
    run.save(state)
    if run.progress.steps:
        run.save_checkpoint(out, ranges={})
