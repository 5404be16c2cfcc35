"""The trunk of `small`: timm's MobileNetV3-Large, refitted so that a CPU can fine-tune it quickly.

The refit changes no output. It folds each frozen BatchNorm into its convolution, and replaces the
two layers whose stock backward pass is slow on channels-last bf16 maps.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from models.network.trunks import Normalise, Trunk
from models.spec import ModelSpec

NAME = "mobilenetv3_large_100.ra_in1k"


class MobileNet(Trunk):
    # The first block would lose too much in int8, and the later depthwise layers gain no time.
    balanced = (
        *(f"body.blocks.[1-6].?.{name}" for name in ("conv", "conv_pw", "conv_pwl")),
        *(f"body.blocks.{block}.conv_dw" for block in ("1.?", "2.0")),
        "stem.layers.[12]",
    )
    reading_pixels = ("stem.layers.0",)

    def __init__(self, spec: ModelSpec, pretrained: bool, files: Path | None) -> None:
        super().__init__(spec, pretrained, files)
        body: Any = timm.create_model(NAME, pretrained, features_only=True, out_indices=(2, 3, 4))
        _refit(body)
        self.widths = body.feature_info.channels()
        if spec.config.plain_stem:
            body.conv_stem = body.bn1 = body.act1 = nn.Identity()
            body.blocks[0] = body.blocks[1][0] = nn.Identity()
        self.stem, self.body = PlainStem() if spec.config.plain_stem else Normalise(), body
        if spec.config.inner_widths:
            *inner, self.widths[-1] = spec.config.inner_widths
            for block, width in zip(inverted_residuals(body), inner, strict=True):
                narrow_block(block, torch.arange(width))
            narrow_outputs(body.blocks[-1][0].conv, torch.arange(self.widths[-1]))
        # Maps at stride 2 are the largest, so their layers cost the most to train.
        for early in (body.conv_stem, body.blocks[0], body.blocks[1][0]):
            early.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return list(self.body(self.stem(pixels)))


class PlainStem(nn.Module):
    """From (N, H, W, 3) uint8 pixels to a map at stride 4. `scripts.plain_stem` teaches it.

    The layers that it replaces do little arithmetic, but spend it on wide maps at stride 2.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [nn.Conv2d(3, 16, 5, 2, 2), nn.Conv2d(16, 64, 3, 2, 1), nn.Conv2d(64, 24, 1)]
        )
        # Its weights take raw pixels, and are too small for the steps that suit the others.
        self.layers[0].requires_grad_(False)
        # It has the network's type, whatever is put in the place of the layers.
        self.like = nn.Buffer(torch.empty(0), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        first, second, third = self.layers
        x = pixels.permute(0, 3, 1, 2).to(self.like.dtype)
        mapped: Tensor = third(second(first(x).relu()).relu())
        return mapped


class FoldedConv(nn.Module):
    """A convolution and a frozen BatchNorm as one pass.

    The norm's scale is kept apart from the weight, so that one learning rate suits every channel.
    """

    scale: Tensor

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        scale = norm.weight.detach() * (norm.running_var + norm.eps).rsqrt()
        self.weight = conv.weight
        self.bias = nn.Parameter(norm.bias.detach() - norm.running_mean * scale)
        self.register_buffer("scale", scale.view(-1, 1, 1, 1))
        self.stride, self.padding = conv.stride[0], conv.kernel_size[0] // 2
        self.groups = conv.groups

    def folded_weight(self) -> Tensor:
        return self.weight * self.scale

    def forward(self, x: Tensor) -> Tensor:
        weight = self.folded_weight()
        if self.groups > 1 and x.requires_grad and x.is_cpu:
            return _Depthwise.apply(x, weight, self.bias, self.stride)
        return functional.conv2d(x, weight, self.bias, self.stride, self.padding, 1, self.groups)


class _Depthwise(torch.autograd.Function):
    """Takes the gradients in the ways that oneDNN runs far faster.

    The input's is a forward convolution, and the filters' is in fp32.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return functional.conv2d(x, weight, bias, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (x, weight), stride, exact = ctx.saved_tensors, ctx.stride, grad.float()
        padding, groups = weight.shape[2] // 2, len(weight)
        filters = conv2d_weight(x.float(), weight.shape, exact, stride, padding, 1, groups)
        if stride > 1:
            spaced = torch.zeros_like(x, dtype=grad.dtype)
            spaced[:, :, ::stride, ::stride] = grad
            grad = spaced
        mirrored = weight.flip(2, 3).to(grad.dtype)
        given = functional.conv2d(grad, mirrored, None, 1, padding, 1, groups)
        return given, filters, exact.sum((0, 2, 3)), None


class ChannelGate(nn.Module):
    """Squeeze and excitation whose gradients stay channels-last."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.excite = nn.Sequential(stock.conv_reduce, stock.act1, stock.conv_expand, stock.gate)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            gate: Tensor = self.excite(x.mean((2, 3), keepdim=True))
            return x * gate
        gate = self.excite(functional.avg_pool2d(x, x.shape[2:]))
        return (x.permute(0, 2, 3, 1) * gate.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def inverted_residuals(body: Any) -> list[Any]:
    return [each for stage in body.blocks[1:-1] for each in stage if hasattr(each, "conv_pwl")]


def narrow_block(block: Any, kept: Tensor) -> None:
    """Keep these of an inverted residual's inner channels."""
    narrow_outputs(block.conv_pw, kept)
    narrow_outputs(block.conv_dw, kept)
    block.conv_dw.groups = len(kept)
    if isinstance(block.se, ChannelGate):
        narrow_inputs(block.se.excite[0], kept)
        narrow_outputs(block.se.excite[2], kept)
    narrow_inputs(block.conv_pwl, kept)


def narrow_outputs(conv: Any, kept: Tensor) -> None:
    for values in (*conv.parameters(), *conv.buffers()):
        values.data = values.data[kept]


def narrow_inputs(conv: Any, kept: Tensor) -> None:
    conv.weight.data = conv.weight.data[:, kept]


def _refit(module: nn.Module) -> None:
    children = list(module.named_children())
    for (conv_name, conv), (norm_name, norm) in pairwise(children):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(module, conv_name, FoldedConv(conv, norm))
            setattr(module, norm_name, getattr(norm, "act", nn.Identity()))
    for name, child in children:
        if hasattr(child, "conv_reduce"):
            setattr(module, name, ChannelGate(child))
        else:
            _refit(child)
