"""Layers that compute in floating point what an integer kernel would."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from models.errors import CheckpointError

Product = Callable[[Tensor, Tensor, Tensor], Tensor]

# A channel that calibration never woke still gets this share of the mean channel's range.
LEAST_SHARE, LEAST_DEPTHWISE_SHARE = 0.1, 0.001
TINY = 1e-12
# Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights would overflow.
MOST_WEIGHT = 63


class Round(nn.Module):
    """Rounds to 8 bits, after any gain for each channel."""

    def __init__(self, peak: float, signed: bool, gain: Tensor | None = None) -> None:
        super().__init__()
        self.least, self.most = (-128, 127) if signed else (0, 255)
        self.step = max(peak, TINY) / self.most
        self.gain: Tensor | None
        self.register_buffer("gain", gain)

    @classmethod
    def whole(cls, span: Tensor) -> "Round":
        return cls(float(span.abs().max()), bool(span.min() < 0))

    def forward(self, x: Tensor) -> Tensor:
        x = x if self.gain is None else x * self.gain
        return torch.fake_quantize_per_tensor_affine(x, self.step, 0, self.least, self.most)

    def extra_repr(self) -> str:
        return f"{self.least}, {self.step}"


class RoundedWeights(nn.Module):
    """A convolution or a linear layer, with a step size for each output."""

    def __init__(self, weight: Tensor, bias: Tensor, product: Product) -> None:
        super().__init__()
        peak = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True)
        step = peak.clamp(min=TINY) / MOST_WEIGHT
        self.weight = nn.Buffer(_round_filters(weight / step).to(torch.int8))
        self.step, self.bias, self.product = nn.Buffer(step), nn.Buffer(bias.detach()), product

    @classmethod
    def of(cls, layer: nn.Module) -> "RoundedWeights":
        return cls(*_unpack(layer))

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x, self.weight.float() * self.step, self.bias)


class OverRows(nn.Module):
    """A linear layer as a 1×1 convolution, whose integer kernel is twice as fast without VNNI.

    Not for one whose output joins a residual sum: at dynamic shapes OpenVINO gets that wrong.
    """

    def __init__(self, linear: Any, span: Tensor) -> None:
        super().__init__()
        conv = nn.Conv2d(linear.in_features, linear.out_features, 1)
        conv.weight, conv.bias = nn.Parameter(linear.weight[:, :, None, None]), linear.bias
        self.conv = balance(conv, span)

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.conv(x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2))
        return outputs.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def balance(layer: nn.Module, span: Tensor) -> nn.Module:
    """Round a layer and its input, whose (2, C) range differs widely from channel to channel.

    Each channel is scaled, and its weights inversely, until the two share that spread equally
    (Xiao et al. 2023). A depthwise filter has a step of its own, so it can take all of it.
    """
    weight, bias, product = _unpack(layer)
    peaks = span.abs().amax(0).clamp(min=TINY)
    depthwise, by_channel = weight.shape[1] == 1, (1, -1, 1, 1)[: weight.ndim]
    if len(peaks) != weight.shape[0 if depthwise else 1]:
        raise CheckpointError("the checkpoint is damaged: a range does not fit its layer")
    if depthwise:
        scale = peaks = peaks.clamp(min=LEAST_DEPTHWISE_SHARE * peaks.mean())
        weight = weight * scale.view(-1, 1, 1, 1)
    else:
        peaks = peaks.clamp(min=LEAST_SHARE * peaks.mean())
        strongest = weight.transpose(0, 1).flatten(1).abs().amax(1).clamp(min=TINY)
        scale = (peaks / strongest).sqrt()
        weight = weight * scale.view(by_channel)
    rounding = Round(float((peaks / scale).max()), bool(span.min() < 0), 1 / scale.view(by_channel))
    return nn.Sequential(rounding, RoundedWeights(weight, bias, product))


def _round_filters(exact: Tensor) -> Tensor:
    """Round so that each kernel keeps its sum, and then each output's whole filter.

    Those sums are most of what a smooth, non-negative map sees of them (Guo et al. 2022).
    """
    kernels = exact.reshape(*exact.shape[:2], -1)
    rounded = _keep_sums(kernels, kernels.round())
    rounded = _keep_sums(exact.flatten(1), rounded.flatten(1))
    return rounded.clamp(-MOST_WEIGHT, MOST_WEIGHT).view(exact.shape)


def _keep_sums(exact: Tensor, rounded: Tensor) -> Tensor:
    """Along the last axis, the values that came nearest to rounding the other way give in."""
    error = exact - rounded
    owed = error.sum(-1, keepdim=True).round()
    rank = (error * owed.sign()).argsort(descending=True).argsort()
    return rounded + owed.sign() * (rank < owed.abs())


def _unpack(layer: Any) -> tuple[Tensor, Tensor, Product]:
    """Return a layer's weight and bias, with any norm folded in, and what applies them."""
    if isinstance(layer, nn.Linear):
        return layer.weight, layer.bias, functional.linear
    conv = fuse_conv_bn_eval(*layer) if isinstance(layer, nn.Sequential) else layer
    weight = conv.weight if isinstance(conv, nn.Conv2d) else conv.folded_weight()
    shape = {"stride": conv.stride, "padding": conv.padding, "groups": conv.groups}
    return weight, conv.bias, partial(functional.conv2d, **shape)
