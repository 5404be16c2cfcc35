"""int8: which layers use it, and the ranges of their values, which a checkpoint keeps.

A layer is rounded in one of four ways, and one with no recorded range stays in floating point.

- balanced: it rounds its own input, channel by channel, and its weights.
- whole: its output is rounded with one step, so that a ResNet's sums are integer too.
- reading whole: its input is such an output, so only its weights are rounded.
- reading pixels: the same, of an input that has 8 bits to begin with.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from models.checkpoint import Arrays
from models.export.rounding import OverRows, Round, RoundedWeights, balance
from models.network import Network

HEAD = "head.layers.first"
BALANCED = (
    *(f"pyramid.{name}" for name in ("lateral.?", "shrink.?", "*.first", "*.second")),
    # Not `mix`: at dynamic shapes, OpenVINO rounds the maps that it concatenates wrongly.
    *(f"pyramid.context.{name}" for name in ("reduce", "expand")),
    "proposer.towers.?.0",
    HEAD,
)


@torch.no_grad()
def measure_ranges(network: Network, run: Callable[[], object]) -> Arrays:
    """Watch a network while `run` shows images to all or part of it."""
    inputs: dict[str, list[Tensor]] = defaultdict(list)
    outputs: dict[str, list[Tensor]] = defaultdict(list)

    def watch_input(name: str, layer: nn.Module, given: tuple[Tensor], _: Tensor) -> None:
        values = given[0].movedim(-1 if isinstance(layer, nn.Linear) else 1, 0).flatten(1)
        inputs[name] += [values.amin(1), values.amax(1)]

    def watch_output(name: str, _layer: nn.Module, _given: Any, output: Tensor) -> None:
        outputs[name].append(torch.stack(output.flatten(1).aminmax(dim=1)))

    hooks = [
        layer.register_forward_hook(partial(watch, name))
        for patterns, watch in (
            (_balanced(network) + _of_trunk(network.trunk.reading_pixels), watch_input),
            (_of_trunk(network.trunk.whole), watch_output),
        )
        for name, layer in _named(network, patterns)
    ]
    run()
    for hook in hooks:
        hook.remove()
    ranges = {name: torch.stack(torch.stack(each).aminmax(dim=0)) for name, each in inputs.items()}
    # One step serves all channels here, so clip the outliers by averaging over the images.
    ranges |= {name: torch.cat(each, 1).mean(1, keepdim=True) for name, each in outputs.items()}
    # A checkpoint holds fp16, and no 8 bits would serve a range beyond that.
    return {
        name: each.float().cpu().numpy()
        for name, each in ranges.items()
        if each.half().isfinite().all()
    }


@torch.no_grad()
def round_network(network: Network, ranges: Arrays) -> None:
    """Put rounding steps in a network, which OpenVINO turns into integer kernels."""
    spans = {name: torch.tensor(each).float() for name, each in ranges.items()}
    for name, layer in _named(network, _of_trunk(network.trunk.reading_whole)):
        network.set_submodule(name, RoundedWeights.of(layer))
    for name, layer in _named(network, _of_trunk(network.trunk.reading_pixels)):
        if name in spans:
            network.set_submodule(name, nn.Sequential(Round(255, False), RoundedWeights.of(layer)))
    for name, layer in _named(network, _of_trunk(network.trunk.whole)):
        if name in spans:
            network.set_submodule(name, nn.Sequential(layer, Round.whole(spans[name])))
    for name, layer in _named(network, _balanced(network)):
        if name in spans:
            network.set_submodule(name, (OverRows if name == HEAD else balance)(layer, spans[name]))


def _balanced(network: Network) -> list[str]:
    return [*BALANCED, *_of_trunk(network.trunk.balanced)]


def _of_trunk(patterns: Sequence[str]) -> list[str]:
    return [f"trunk.{pattern}" for pattern in patterns]


def _named(model: nn.Module, patterns: Sequence[str]) -> Iterator[tuple[str, nn.Module]]:
    for name, layer in list(model.named_modules()):
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            yield name, layer
