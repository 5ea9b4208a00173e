"""Faster replacements for StyleGAN2's layers, which compute the same functions.

The R1 and path length regularizers differentiate through a gradient, which ``convolve`` makes
fast. Apart from convolutions, a step's time goes to passes over the feature maps. So padding and
subsampling are arguments of a convolution, constant gains scale weights instead of features, and
the features have the channels-last format that cuDNN and oneDNN compute in.
"""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.device import get_device
from torch import Tensor, nn

from mmgdpp.core.convolution import Pair, convolve

MEMORY_FORMAT = torch.channels_last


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
    left, right, top, bottom = padding
    if (up_x, up_y) != (1, 1):
        x = _insert_zeros(x, up_x, up_y)
    if not (left == right >= 0 and top == bottom >= 0):
        x, left, top = F.pad(x, list(padding)), 0, 0
    kernel = x.new_ones(1, 1) if kernel is None else kernel
    if gain != 1:
        kernel = kernel * gain ** (kernel.ndim / 2)
    if not flip_filter:
        kernel = kernel.flip(list(range(kernel.ndim)))
    if kernel.ndim == 2:
        return _filter_channels(x, kernel, (down_y, down_x), (top, left))
    x = _filter_channels(x, kernel[None, :], (1, down_x), (0, left))
    return _filter_channels(x, kernel[:, None], (down_y, 1), (top, 0))


def _expand_pair(value: int | Sequence[int]) -> Sequence[int]:
    return (value, value) if isinstance(value, int) else value


def _insert_zeros(x: Tensor, up_x: int, up_y: int) -> Tensor:
    """Append zeros to each pixel. OpenCV's DNN module rejects tensors of a higher rank than 4."""
    _, channel_count, height, width = x.shape
    x = F.pad(x.reshape(-1, height, width, 1), [0, up_x - 1])
    x = F.pad(x.reshape(-1, height, 1, width * up_x), [0, 0, 0, up_y - 1])
    return x.reshape(-1, channel_count, height * up_y, width * up_x)


def _filter_channels(x: Tensor, kernel: Tensor, stride: Pair, padding: Pair) -> Tensor:
    weight = kernel.to(x.dtype).repeat(x.shape[1], 1, 1, 1)
    return convolve(x, weight, stride, padding, groups=x.shape[1])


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
    weight = layer.weight.squeeze(0)
    with torch.autocast(x.device.type, enabled=False):
        scales = layer.style_modulation(style.to(weight.dtype))
        if layer.style_bias:
            scales = scales + layer.style_bias
        x = x.to(memory_format=MEMORY_FORMAT)
        x = x * (scales if input_gain is None else scales * input_gain)[:, :, None, None]
        if layer.upsample:
            x = layer.blur(convolve(x, weight.transpose(0, 1), (2, 2), transposed=True))
        elif layer.downsample:
            x = convolve(layer.blur(x), weight, (2, 2))
        else:
            x = convolve(x, weight, padding=(layer.padding, layer.padding))
        if layer.demodulate:
            squared_norms = scales.square() @ weight.square().sum((2, 3)).T
            x = x * (squared_norms + layer.eps).rsqrt()[:, :, None, None]
    return x


def _apply_activation(layer: Any, x: Tensor) -> Tensor:
    """Run MMagic's ``_FusedBiasLeakyReLU``. A leaky ReLU commutes with its positive gain."""
    bias = (layer.bias * layer.scale).to(x.dtype).view(-1, *[1] * (x.ndim - 2))
    return F.leaky_relu_(torch.add(bias, x, alpha=layer.scale), layer.negative_slope)


def _apply_down_layer(layer: Any, x: Tensor) -> Tensor:
    """Run MMagic's ``ConvDownLayer``: an optional blur, a convolution and an activation."""
    modules = list(layer)
    activation = modules.pop() if layer.with_fused_bias else None
    conv = modules[-1].conv
    weight = next(iter(conv._forward_pre_hooks.values())).compute_weight(conv)
    stride, is_pointwise = conv.stride, conv.kernel_size == (1, 1)
    if is_pointwise:  # The network's first layer is, and the following ones keep the format.
        x = x.to(memory_format=MEMORY_FORMAT)
    if len(modules) == 2:
        # A pointwise convolution would discard three quarters of the blurred pixels.
        down, stride = (2, (1, 1)) if is_pointwise else (1, stride)
        x = upfirdn2d(x, modules[0].kernel, down=down, padding=modules[0].pad)
    if activation is None:
        x = convolve(x, weight, stride, conv.padding)
        x = x if conv.bias is None else x + conv.bias[:, None, None]
        return modules[-1].activate(x) if modules[-1].with_activation else x
    x = convolve(x, weight * activation.scale, stride, conv.padding)
    x = x.add_(activation.bias[:, None, None], alpha=activation.scale)
    return F.leaky_relu_(x, activation.negative_slope)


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
    """Patch MMCV's reference ``upfirdn2d``, and the float32 paths of StyleGAN2's layers."""
    vars(importlib.import_module('mmcv.ops.upfirdn2d'))['_upfirdn2d_ref'] = upfirdn2d
    modules = importlib.import_module('mmagic.models.editors.stylegan2.stylegan2_modules')
    modules._FusedBiasLeakyReLU.forward = _apply_activation
    _replace_float32_forward(modules.ModulatedConv2d, apply_modulated_conv)
    _replace_float32_forward(modules.ConvDownLayer, _apply_down_layer)
    if get_device() == 'cpu':  # There, MMEngine's autocast would turn float16 layers to bfloat16.
        for name in ('discriminator', 'generator', 'modules'):
            module = importlib.import_module(f'mmagic.models.editors.stylegan2.stylegan2_{name}')
            vars(module)['autocast'] = partial(torch.autocast, 'cpu', torch.float16)


def _replace_float32_forward(layer_class: Any, replacement: Callable[..., Tensor]) -> None:
    """Keep MMagic's code for float16, whose per-sample weights and clamping prevent overflow."""
    upstream_forward = layer_class.forward

    @wraps(upstream_forward)
    def forward(layer: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        return (upstream_forward if layer.fp16_enabled else replacement)(layer, *args, **kwargs)

    layer_class.forward = forward
