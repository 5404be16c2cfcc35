"""int8 for DETR's ResNet. Its activations' ranges are measured once, and kept in the checkpoint."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from models.network.detr import Detr


@torch.no_grad()
def measure_ranges(detr: Detr, images: Iterable[Tensor]) -> Tensor:
    """Return each ReLU's peak, averaged over (H, W, 3) images so that outliers are clipped."""
    peaks: list[Tensor] = []
    relus = [each for each in detr.resnet.modules() if isinstance(each, nn.ReLU)]
    hooks = [each.register_forward_hook(lambda *io: peaks.append(io[2].max())) for each in relus]
    for pixels in images:
        detr.resnet(detr.normalise(pixels[None]))
    for hook in hooks:
        hook.remove()
    return torch.stack(peaks).view(-1, len(relus)).mean(0)


def mark_for_int8(detr: Detr, ranges: Tensor) -> None:
    """Put rounding steps around each convolution, which OpenVINO turns into integer kernels."""
    _mark(detr.resnet, iter(ranges.tolist()))


def _mark(module: nn.Module, ranges: Iterator[float]) -> None:
    children = list(module.named_children())
    for (name, conv), (norm_name, norm) in pairwise(children):
        # Rounding the first layer would add a quarter to the error, and save little time.
        if isinstance(conv, nn.Conv2d) and conv.in_channels > 3:
            setattr(module, name, _RoundedConv(conv, norm))
            setattr(module, norm_name, nn.Identity())
    for name, child in children:
        if isinstance(child, nn.ReLU):
            setattr(module, name, nn.Sequential(child, _Round(next(ranges) / 255)))
        else:
            _mark(child, ranges)


class _Round(nn.Module):
    def __init__(self, step: float) -> None:
        super().__init__()
        self.step = step

    def forward(self, x: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(x, self.step, 0, 0, 255)

    def extra_repr(self) -> str:
        return str(self.step)


class _RoundedConv(nn.Module):
    """A convolution with its frozen norm folded in, and a step size for each filter."""

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        scale = norm.weight * (norm.running_var + 1e-5).rsqrt()
        weight = conv.weight * scale.view(-1, 1, 1, 1)
        # Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
        most = 127 if torch.cpu._is_vnni_supported() else 63
        step = weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / most
        self.weight = nn.Buffer((weight / step).round().to(torch.int8))
        self.step, self.bias = nn.Buffer(step), nn.Buffer(norm.bias - norm.running_mean * scale)
        self.stride, self.padding = conv.stride, conv.padding

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.float() * self.step
        return nn.functional.conv2d(x, weight, self.bias, self.stride, self.padding)
