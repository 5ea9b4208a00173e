"""Replace the StyleGAN operations whose second derivative torch computes slowly.

The R1 and path length regularizers differentiate through a gradient. For a grouped convolution,
torch does that in a loop over the groups: one per channel in MMCV's ``upfirdn2d``, and one per
sample in MMagic's modulated convolution. The replacements compute the same functions.
"""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.device import get_device
from torch import Tensor, nn


class _DepthwiseFilter(torch.autograd.Function):
    """Correlate each channel with one fixed kernel ``[KH, KW]``, without padding."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor) -> Tensor:
        ctx.save_for_backward(kernel)
        weight = kernel.to(x.dtype).expand(x.shape[1], 1, -1, -1)
        with torch.autocast(x.device.type, enabled=False):
            return F.conv2d(x, weight, groups=x.shape[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (kernel,) = ctx.saved_tensors
        rows, columns = (size - 1 for size in kernel.shape)
        padded = F.pad(gradient, [columns, columns, rows, rows])
        return _DepthwiseFilter.apply(padded, kernel.flip(0, 1)), None


def upfirdn2d(
    x: Tensor,
    kernel: Tensor | None,
    up: int | Sequence[int] = 1,
    down: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    flip_filter: bool = False,
    gain: float = 1,
) -> Tensor:
    """Upsample, pad, filter and downsample ``x``, with the arguments of MMCV's ``upfirdn2d``."""
    (up_x, up_y), (down_x, down_y) = _expand_pair(up), _expand_pair(down)
    if isinstance(padding, int) or len(padding) == 2:
        padding = [side for side in _expand_pair(padding) for _ in range(2)]
    if (up_x, up_y) != (1, 1):
        x = F.pad(x[:, :, :, None, :, None], [0, up_x - 1, 0, 0, 0, up_y - 1])
        x = x.flatten(4, 5).flatten(2, 3)
    x = F.pad(x, list(padding))
    if kernel is None:
        return x[:, :, ::down_y, ::down_x] * gain
    kernel = kernel * gain ** (kernel.ndim / 2)
    if not flip_filter:
        kernel = kernel.flip(list(range(kernel.ndim)))
    if kernel.ndim == 2:
        return _DepthwiseFilter.apply(x, kernel)[:, :, ::down_y, ::down_x]
    x = _DepthwiseFilter.apply(x, kernel[None, :])[:, :, :, ::down_x]
    return _DepthwiseFilter.apply(x, kernel[:, None])[:, :, ::down_y]


def _expand_pair(value: int | Sequence[int]) -> Sequence[int]:
    return (value, value) if isinstance(value, int) else value


def apply_modulated_conv(
    layer: Any, x: Tensor, style: Tensor, input_gain: Tensor | None = None
) -> Tensor:
    """Run MMagic's ``ModulatedConv2d`` by scaling its activations, with one weight for the batch.

    Args:
        layer: The layer, which computes in the dtype of its weight.
        x: Features of shape ``[B, C, H, W]``.
        style: Style codes of shape ``[B, S]``.
        input_gain: A factor of the input channels that demodulation does not undo.
    """
    weight = layer.weight[0]
    with torch.autocast(x.device.type, enabled=False):
        scales = layer.style_modulation(style.to(weight.dtype)) + layer.style_bias
        x = x * (scales if input_gain is None else scales * input_gain)[:, :, None, None]
        if layer.upsample:
            x = layer.blur(F.conv_transpose2d(x, weight.transpose(0, 1), stride=2))
        elif layer.downsample:
            x = F.conv2d(layer.blur(x), weight, stride=2)
        else:
            x = F.conv2d(x, weight, padding=layer.padding)
        if layer.demodulate:
            squared_norms = scales.square() @ weight.square().sum((2, 3)).T
            x = x * (squared_norms + layer.eps).rsqrt()[:, :, None, None]
    return x


@contextmanager
def use_unfused_modulation(network: nn.Module) -> Iterator[None]:
    """Use ``apply_modulated_conv`` in float16 layers too, so that any batch size can be exported.

    MMagic's convolution has one group per sample, and a graph needs a constant number of groups.
    """
    from mmagic.models.editors.stylegan2.stylegan2_modules import ModulatedConv2d

    layers = [layer for layer in network.modules() if isinstance(layer, ModulatedConv2d)]
    for layer in layers:
        layer.forward = partial(apply_modulated_conv, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def install() -> None:
    """Patch MMCV's reference ``upfirdn2d``, and the float32 path of the modulated convolution."""
    vars(importlib.import_module('mmcv.ops.upfirdn2d'))['_upfirdn2d_ref'] = upfirdn2d
    modules = importlib.import_module('mmagic.models.editors.stylegan2.stylegan2_modules')
    upstream_forward = modules.ModulatedConv2d.forward

    def forward(layer: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        # In float16, only per-sample weights keep the activations from overflowing.
        apply = upstream_forward if layer.fp16_enabled else apply_modulated_conv
        return apply(layer, *args, **kwargs)

    modules.ModulatedConv2d.forward = forward
    if get_device() == 'cpu':  # There, MMEngine's autocast would turn float16 layers to bfloat16.
        for name in ('discriminator', 'generator', 'modules'):
            module = importlib.import_module(f'mmagic.models.editors.stylegan2.stylegan2_{name}')
            vars(module)['autocast'] = partial(torch.autocast, 'cpu', torch.float16)
