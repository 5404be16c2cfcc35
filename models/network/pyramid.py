"""The feature pyramid: meaning flows down to the fine map, then detail flows back up."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from pooling import MaxPool2d


def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = conv_norm(channels, channels, 3)
        self.second = conv_norm(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(x).relu())
        return (x + change).relu()


class Context(nn.Module):
    """A spatial pyramid around each cell, of 5, 9 and 13 cells, to see a large object whole.

    It starts at zero, so it can be added to a trained network.
    """

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.reduce = conv_norm(inputs, width, 1)
        self.pool = MaxPool2d(5, 1, 2)
        self.mix = conv_norm(4 * width, width, 1)
        self.expand = conv_norm(width, outputs, 3)
        nn.init.zeros_(self.expand.get_parameter("1.weight"))

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.reduce(x).relu()]
        for _ in range(3):
            levels.append(self.pool(levels[-1]))
        change: Tensor = self.expand(self.mix(torch.cat(levels, 1)).relu())
        return change


class FeaturePyramid(nn.Module):
    """Turns a trunk's three maps into three non-negative maps of one width."""

    def __init__(self, widths: Sequence[int], channels: int, context: int) -> None:
        super().__init__()
        self.context = Context(widths[-1], context, channels) if context else None
        self.lateral = nn.ModuleList(conv_norm(width, channels, 1) for width in widths)
        self.top_down = nn.ModuleList(Residual(channels) for _ in widths)
        self.shrink = nn.ModuleList(conv_norm(channels, channels, 3, 2) for _ in widths[1:])
        self.bottom_up = nn.ModuleList(Residual(channels) for _ in widths[1:])

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        maps = [lateral(x) for lateral, x in zip(self.lateral, features, strict=True)]
        if self.context:
            maps[-1] = maps[-1] + self.context(features[-1])
        maps[-1] = self.top_down[-1](maps[-1])
        for i in reversed(range(len(maps) - 1)):
            # CUDA's autocast enlarges in fp32, and the RoI kernel takes maps of one type.
            enlarged = interpolate(maps[i + 1], scale_factor=2.0).to(maps[i].dtype)
            maps[i] = self.top_down[i](maps[i] + enlarged)
        for i, (shrink, block) in enumerate(zip(self.shrink, self.bottom_up, strict=True)):
            maps[i + 1] = block(maps[i + 1] + shrink(maps[i]))
        return maps
