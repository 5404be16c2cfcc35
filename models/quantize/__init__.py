"""int8: which layers use it, and the ranges of their values, which a checkpoint keeps.

Values with no recorded range stay in floating point.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from models.hardware import has_fast_int8
from models.quantize.layers import Round, RoundedWeights, balanced

# A layer's name, and the (2, C) least and greatest value of each channel.
Ranges = dict[str, Tensor]

_BLOCKS, _RESNET = "trunk.backbone.body.blocks", "stock.model.backbone.model"
# These round their own input, channel by channel. MobileNet's first block would lose too much,
# and its later depthwise layers would gain no time.
BALANCED = (
    *(f"{_BLOCKS}.[1-6].?.{name}" for name in ("conv", "conv_pw", "conv_pwl")),
    *(f"{_BLOCKS}.{block}.conv_dw" for block in ("1.?", "2.0")),
    *(f"trunk.pyramid.{name}" for name in ("lateral.?", "shrink.?", "*.first", "*.second")),
    "trunk.proposer.towers.?.0",
    "head.layers.first",
    f"{_RESNET}.conv1",
    "stock.model.*.mlp.fc?",
    "stock.model.*_attn.?_proj",
)
# In DETR's ResNet every output is rounded as a whole, so that its residual sums are integer too.
WHOLE = tuple(f"{_RESNET}.{name}" for name in ("*act?", "*.conv3", "*.downsample.0"))
# These read such outputs, so only their weights need rounding, which takes no range.
_READ_WHOLE = (f"{_RESNET}.*.conv?", f"{_RESNET}.*.downsample.0", "stock.model.input_projection")


@torch.no_grad()
def measure_ranges(model: nn.Module, run: Callable[[], object]) -> Ranges:
    """Watch a `Network` or a `Detr` while `run` shows it images."""
    inputs: dict[str, list[Tensor]] = defaultdict(list)
    outputs: dict[str, list[Tensor]] = defaultdict(list)

    def watch_input(name: str, layer: nn.Module, given: tuple[Tensor], _: Tensor) -> None:
        values = given[0].movedim(-1 if isinstance(layer, nn.Linear) else 1, 0).flatten(1)
        inputs[name] += [values.amin(1), values.amax(1)]

    def watch_output(name: str, _layer: nn.Module, _given: Any, output: Tensor) -> None:
        outputs[name].append(torch.stack(output.flatten(1).aminmax(dim=1)))

    hooks = [
        layer.register_forward_hook(partial(watch, name))
        for patterns, watch in ((BALANCED, watch_input), (WHOLE, watch_output))
        for name, layer in _named(model, patterns)
    ]
    run()
    for hook in hooks:
        hook.remove()
    ranges = {name: torch.stack(torch.stack(each).aminmax(dim=0)) for name, each in inputs.items()}
    # One step serves all channels here, so clip the outliers by averaging over the images.
    ranges |= {name: torch.cat(each, 1).mean(1, keepdim=True) for name, each in outputs.items()}
    # A checkpoint holds fp16, and no 8 bits would serve a range beyond that.
    return {
        name: each.float().cpu() for name, each in ranges.items() if each.half().isfinite().all()
    }


def lacks_ranges(model: nn.Module, ranges: Ranges) -> bool:
    return any(name not in ranges for name, _ in _named(model, BALANCED + WHOLE))


@torch.no_grad()
def mark_for_int8(model: nn.Module, ranges: Ranges) -> None:
    """Put rounding steps in a `Network` or a `Detr`, which OpenVINO turns into integer kernels."""
    for name, layer in _named(model, _READ_WHOLE):
        model.set_submodule(name, RoundedWeights.of(layer))
    for name, layer in _named(model, WHOLE):
        if name in ranges:
            model.set_submodule(name, nn.Sequential(layer, Round.whole(ranges[name])))
    for name, layer in _named(model, BALANCED):
        if name in ranges and has_fast_int8():
            model.set_submodule(name, balanced(layer, ranges[name]))


def _named(model: nn.Module, patterns: Sequence[str]) -> Iterator[tuple[str, nn.Module]]:
    for name, layer in list(model.named_modules()):
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            yield name, layer
