"""The training loop: a budget, a schedule that fills it, and scores and saves along the way."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from statistics import fmean

import torch
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from models.backends.devices import choose_device
from models.checkpoint import Checkpoint
from models.errors import InputError
from models.export import with_export
from models.files import printable
from models.training.adaptation import with_adapting_defaults
from models.training.calibrate import calibrate, frozen_ranges
from models.training.crops import Crops
from models.training.data import Data, read_data
from models.training.distributed import Group, process_group
from models.training.frozen import share_trunk
from models.training.gradients import Gradients, gradient_stream, trainable
from models.training.history import Row, write_csv, write_plot
from models.training.loader import share_cache
from models.training.mentor import load_mentor
from models.training.options import DEFAULT_MINUTES, TrainingOptions
from models.training.outputs import Outputs
from models.training.signals import uninterrupted
from models.training.start import first_network
from models.training.state import Progress, Run
from models.training.validation import Validator, report_outcome

log = logging.getLogger(__name__)

# The rate rises for this many steps, or for this share of the budget if that comes first.
WARM_UP_STEPS, WARM_UP_SHARE = 100, 0.1
GREATEST_NORM = 10.0
SAVE_SECONDS = 120
# Crops in a step, and their side.
CROPS, FROZEN_CROPS = (16, 320), (8, 416)
# The history has about this many rows of losses, each a mean since the row before.
LOSS_ROWS = 100
BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def train(options: TrainingOptions) -> None:
    """Train until the budget is spent, and write the checkpoint to `options.out`."""
    Outputs(options).check()
    start = Checkpoint.load(options.start) if options.start else None
    data = read_data(options, start.spec.classes if start else ())
    options = with_adapting_defaults(options, start, data.train.classes)
    outputs = Outputs(options)
    with process_group(choose_device(options.device)) as group:
        mentor = load_mentor(options, data.train.classes, group.device)
        run, crops = _prepare(start, data, options, group.device)
        batch = options.batch or (FROZEN_CROPS if run.network.trunk.frozen else CROPS)[0]
        if batch < 2 * group.size:
            raise InputError(f"{group.size} processes need a --batch of at least {2 * group.size}")
        if options.resume:
            run.restore(outputs.state)
        group.wait()  # No process may take the leader's first save for an earlier run's.
        if group.leads and not options.resume:
            run.save(outputs.state)
            outputs.check_room()
        log.info("Training on %s, in %d process(es)", group.device, group.size)
        validator = Validator(data.val, options, group.device) if data.val else None
        share_cache(crops, group)
        stream = gradient_stream(run.network, mentor, crops, batch, run.progress.steps, group)
        try:
            with closing(stream), logging_redirect_tqdm():
                _spend_budget(run, stream, validator, outputs, group)
        except KeyboardInterrupt:
            if group.leads:
                _save(run, outputs)
                log.warning("Saved at step %d; add --resume to go on", run.progress.steps)
            raise
    if group.leads:
        _finish(run, crops, outputs)


def _prepare(
    start: Checkpoint | None, data: Data, options: TrainingOptions, device: torch.device
) -> tuple[Run, Crops]:
    torch.manual_seed(options.seed)
    torch.backends.cuda.matmul.allow_tf32 = True  # For the large products of imitation.
    network = first_network(start, data.train, options)
    side = options.crop or (FROZEN_CROPS if network.trunk.frozen else CROPS)[1]
    # With the crops already seen in the seed, a later stage does not repeat an earlier one.
    seed, cache = (options.seed, network.spec.crops_seen), int(options.cache_gb * 2**30)
    as_served, blended = not network.spec.padded, bool(options.imitate)
    crops, ranges = Crops(data.train, side, seed, cache, as_served, blended), {}
    if network.trunk.frozen:
        ranges = frozen_ranges(network, start.ranges if start else {}, crops)
        share_trunk(network, ranges, device)
    return Run(network, ranges, options, data.digest(), device), crops


def _spend_budget(
    run: Run,
    stream: Iterator[Gradients],
    validator: Validator | None,
    outputs: Outputs,
    group: Group,
) -> None:
    options, progress, saved = outputs.options, run.progress, time.monotonic()
    recent: list[Row] = []
    spent, quiet = _spent(progress, options), not group.leads
    with tqdm(total=1, initial=spent, bar_format=BAR, mininterval=2, disable=quiet) as bar:
        while True:
            if group.leads and validator and validator.is_due(progress, spent):
                _validate(run, validator, spent)
            if spent == 1:
                return
            if group.leads and time.monotonic() - saved > SAVE_SECONDS:
                _save(run, outputs)
                saved = time.monotonic()
            with uninterrupted():
                losses = _advance(run, stream, recent, options, group)
            spent = _spent(progress, options)
            bar.set_postfix({"crops": str(progress.crops), **losses}, refresh=False)
            bar.update(spent - bar.n)


def _advance(
    run: Run, stream: Iterator[Gradients], recent: list[Row], options: TrainingOptions, group: Group
) -> Row:
    """Take a step. Return the mean of the `recent` losses, which now and then becomes history."""
    progress, began = run.progress, time.monotonic()
    spent = _spent(progress, options)
    torch.manual_seed(hash((options.seed, run.network.spec.crops_seen, progress.steps)))
    gradients = next(stream)
    warmth = max((progress.steps + 1) / WARM_UP_STEPS, spent / WARM_UP_SHARE)
    _step(run, gradients, min(warmth, 1) * (1 - spent))
    progress.seconds = group.agree(progress.seconds + time.monotonic() - began)

    recent.append(gradients.losses)
    losses = {name: fmean(each[name] for each in recent) for name in gradients.losses}
    if int(LOSS_ROWS * (now := _spent(progress, options))) > int(LOSS_ROWS * spent):
        progress.record({f"{name} loss": value for name, value in losses.items()}, now)
        recent.clear()
    return losses


def _step(run: Run, gradients: Gradients, rate_share: float) -> None:
    weights = trainable(run.network)
    for weight, gradient in zip(weights, gradients.values, strict=True):
        if weight.grad is not gradient:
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


def _validate(run: Run, validator: Validator, spent: float) -> None:
    scores = validator.score(run.latest())
    with uninterrupted():
        run.record_scores(scores, spent)
    figures = (f"{name} {value:.1f}" for name, value in scores.items() if name.startswith("AP"))
    log.info("Validation after %d crops: %s", run.progress.crops, ", ".join(figures))


def _save(run: Run, outputs: Outputs) -> None:
    with uninterrupted():
        run.save(outputs.state)
        if run.progress.steps:
            run.checkpoint().save(outputs.options.out)
            write_csv(run.progress.history, outputs.table)


def _finish(run: Run, crops: Crops, outputs: Outputs) -> None:
    """Add what serving needs. Until that is written too, `--resume` can take it up."""
    _save(run, outputs)
    checkpoint = run.checkpoint()
    checkpoint = replace(checkpoint, ranges=checkpoint.ranges | calibrate(run.kept, crops))
    if find_spec("openvino"):
        checkpoint = with_export(checkpoint)
    else:
        log.warning("OpenVINO is not installed, so the checkpoint needs PyTorch where it serves")
    checkpoint.save(outputs.options.out)
    if find_spec("matplotlib"):
        write_plot(run.progress.history, outputs.plot)
    else:
        log.warning("matplotlib is not installed, so there is a CSV file but no plot")
    outputs.state.unlink()
    log.info("Wrote %s after %d crops", printable(outputs.options.out), run.progress.crops)
    report_outcome(run.progress)
