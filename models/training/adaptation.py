"""Defaults for a model that learns one scene: it has little to learn there, and much to forget."""

from collections.abc import Sequence
from dataclasses import replace

from models.checkpoint import Checkpoint
from models.training.options import ADAPTING_RETAIN, ADAPTING_STEPS, TrainingOptions


def with_adapting_defaults(
    options: TrainingOptions, start: Checkpoint | None, classes: Sequence[str]
) -> TrainingOptions:
    """Train briefly and go part of the way, unless a class or the head must be learnt anew."""
    knows_classes = start is not None and set(classes) <= set(start.spec.classes)
    if not (options.data_by_teacher and knows_classes) or options.levels or options.pooling:
        return options
    steps = options.steps or (None if options.minutes else ADAPTING_STEPS)
    retain = ADAPTING_RETAIN if options.retain is None else options.retain
    return replace(options, steps=steps, retain=retain)
