"""The training loop: a budget, a schedule that fills it, and saves along the way."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm

from models.backends.devices import choose_device
from models.checkpoint import Arrays, Checkpoint
from models.datasets import read_dataset
from models.errors import InputError
from models.export import with_export
from models.network import Network
from models.spec import STREET_CLASSES, ModelSpec, NetworkConfig
from models.training.calibrate import calibrate, frozen_ranges
from models.training.crops import Crops
from models.training.frozen import share_trunk
from models.training.gradients import Gradients, gradient_stream, trainable
from models.training.options import DEFAULT_MINUTES, TrainingOptions
from models.training.state import Progress, Run

log = logging.getLogger(__name__)

# The rate rises for this many steps, or for this share of the budget if that comes first.
WARM_UP_STEPS, WARM_UP_SHARE = 100, 0.1
GREATEST_NORM = 10.0
SAVE_SECONDS = 120
# Crops in a step, and their side.
CROPS, FROZEN_CROPS = (16, 320), (8, 416)


def train(options: TrainingOptions) -> None:
    """Train until the budget is spent, and write the checkpoint to `options.out`."""
    state = options.out.with_name(options.out.name + ".resume")
    if options.resume and not state.exists():
        raise InputError(f"nothing to resume: {state} does not exist")
    if state.exists() and not options.resume:
        raise InputError(f"{state} holds an interrupted run: add --resume, or delete that file")
    photos = read_dataset(options.data, options.images, classes=STREET_CLASSES).photos
    device = choose_device(options.device)

    torch.manual_seed(options.seed)
    network, known = _starting_point(options)
    batch, side = FROZEN_CROPS if network.trunk.frozen else CROPS
    # With the crops already seen in the seed, a later stage does not repeat an earlier one.
    seed, cache = (options.seed, network.spec.crops_seen), int(options.cache_gb * 2**30)
    crops = Crops(photos, options.crop or side, seed, cache, not network.spec.padded)
    ranges = {}
    if network.trunk.frozen:
        share_trunk(network, ranges := frozen_ranges(network, known, crops), device)
    run = Run(network, ranges, options, device)
    if options.resume:
        run.restore(state)
    _save(run, options.out, state)  # A path that cannot be written fails now, not hours on.
    log.info("Training on %s", device)

    stream = gradient_stream(run.network, crops, options.batch or batch, run.progress.steps)
    with closing(stream):
        _spend_budget(run, stream, options, state)
    ranges |= calibrate(run.average, crops)
    with_export(replace(run.checkpoint(), ranges=ranges)).save(options.out)
    state.unlink()
    log.info("Wrote %s after %d crops", options.out, run.progress.crops)


def _starting_point(options: TrainingOptions) -> tuple[Network, Arrays]:
    """Return `--from` with its ranges, or a new network. Other levels start the head afresh."""
    start = Checkpoint.load(options.start) if options.start else None
    spec = (
        start.spec if start else ModelSpec(NetworkConfig(options.backbone or NetworkConfig.trunk))
    )
    old = spec.config
    config = replace(
        old, pooling=options.pooling or old.pooling, levels=options.levels or old.levels
    )
    network = Network(replace(spec, config=config), start is None, options.detr)
    if start is None:
        return network, {}
    keeps_head = config.levels == old.levels
    network.load_weights(
        {k: v for k, v in start.weights.items() if keeps_head or not k.startswith("head.")}
    )
    return network, start.ranges


def _spend_budget(
    run: Run, stream: Iterator[Gradients], options: TrainingOptions, state: Path
) -> None:
    progress, saved = run.progress, time.monotonic()
    began = saved - progress.seconds
    losses: dict[str, float] = {}
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, initial=_spent(progress, options), bar_format=layout, mininterval=2) as bar:
        while (spent := _spent(progress, options)) < 1:
            torch.manual_seed(hash((options.seed, run.network.spec.crops_seen, progress.steps)))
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
        run.checkpoint().save(out)
