"""The feature pyramid: meaning flows down to the fine map, then detail flows back up."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import interpolate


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


class FeaturePyramid(nn.Module):
    """Turns a backbone's three maps into three non-negative maps of one width."""

    def __init__(self, widths: Sequence[int], channels: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(conv_norm(width, channels, 1) for width in widths)
        self.top_down = nn.ModuleList(Residual(channels) for _ in widths)
        self.shrink = nn.ModuleList(conv_norm(channels, channels, 3, 2) for _ in widths[1:])
        self.bottom_up = nn.ModuleList(Residual(channels) for _ in widths[1:])

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        maps = [lateral(x) for lateral, x in zip(self.lateral, features, strict=True)]
        maps[-1] = self.top_down[-1](maps[-1])
        for i in reversed(range(len(maps) - 1)):
            maps[i] = self.top_down[i](maps[i] + interpolate(maps[i + 1], scale_factor=2.0))
        for i, (shrink, block) in enumerate(zip(self.shrink, self.bottom_up, strict=True)):
            maps[i + 1] = block(maps[i + 1] + shrink(maps[i]))
        return maps
