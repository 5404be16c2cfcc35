"""Giving a trained network other classes, and keeping what it learnt of those that stay."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from models.checkpoint import Checkpoint
from models.geometry import SIDES, hint_names
from models.network.proposer import FIRST_LOGIT
from models.network.trunks import find_trunk


def with_classes(checkpoint: Checkpoint, classes: Sequence[str]) -> Checkpoint:
    """A new class starts as unlikely everywhere. Boxes are shared, so they stay as learnt."""
    trunk = find_trunk(checkpoint.spec.config.trunk)

    def outputs(names: Sequence[str]) -> list[str]:
        return [*(f"logit {name}" for name in names), *SIDES]

    def head_outputs(names: Sequence[str]) -> list[str]:
        return [f"{kind} {each}" for kind in ("fine", "coarse") for each in outputs(names)]

    def hints(names: Sequence[str]) -> list[str]:
        return hint_names(names) + trunk.hint_names(names)

    # The axis that depends on the classes, the names along it, and what a new entry starts at.
    layouts = {
        "proposer.towers.?.2.weight": (0, outputs, 0),
        "proposer.towers.?.2.bias": (0, outputs, FIRST_LOGIT),
        "head.layers.predict.*": (0, head_outputs, 0),
        "head.layers.hints.weight": (1, hints, 0),
    }
    weights = dict(checkpoint.weights)
    for pattern, (axis, name_entries, start) in layouts.items():
        old = {name: i for i, name in enumerate(name_entries(checkpoint.spec.classes))}
        rows = [old.get(name, len(old)) for name in name_entries(classes)]
        for name in (name for name in weights if fnmatchcase(name, pattern)):
            weights[name] = np.insert(weights[name], len(old), start, axis).take(rows, axis)
    return replace(
        checkpoint, spec=replace(checkpoint.spec, classes=tuple(classes)), weights=weights
    )
