"""A 2-D convolution whose second derivative is as fast as its first.

Gradient penalties differentiate through the input gradient. torch computes that derivative in a
loop over the groups, and its weight gradient as a convolution whose kernel is a whole feature map.
Here, every derivative is an ordinary forward, input-gradient or weight-gradient call.
"""

from typing import Any

import torch
from torch import Tensor

Pair = tuple[int, int]


def convolve(
    x: Tensor,
    weight: Tensor,
    stride: Pair = (1, 1),
    padding: Pair = (0, 0),
    groups: int = 1,
    transposed: bool = False,
) -> Tensor:
    """Compute ``F.conv2d``, or ``F.conv_transpose2d`` if ``transposed``, outside autocast."""
    return _Convolution.apply(x, weight, (stride, padding, (1, 1), transposed, (0, 0), groups))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, options: tuple) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.options = options
        with torch.autocast(x.device.type, enabled=False):
            return torch.convolution(x, weight, None, *options)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        input_gradient = weight_gradient = None
        if ctx.needs_input_grad[0]:
            input_gradient = _InputGradient.apply(gradient, weight, x.detach(), ctx.options)
        if ctx.needs_input_grad[1]:
            weight_gradient = _compute_gradient(1, gradient, x, weight, ctx.options)
        return input_gradient, weight_gradient, None


class _InputGradient(torch.autograd.Function):
    """The adjoint of ``_Convolution``. It reads only the shape and memory format of ``x``."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, weight: Tensor, x: Tensor, options: tuple) -> Tensor:
        ctx.save_for_backward(gradient, weight)
        ctx.options = options
        return _compute_gradient(0, gradient, x, weight, options)

    @staticmethod
    def backward(ctx: Any, x: Tensor) -> tuple[Tensor | None, ...]:
        gradient, weight = ctx.saved_tensors
        output = weight_gradient = None
        if ctx.needs_input_grad[0]:
            output = _Convolution.apply(x, weight, ctx.options)
        if ctx.needs_input_grad[1]:
            weight_gradient = _compute_gradient(1, gradient, x, weight, ctx.options)
        return output, weight_gradient, None, None


def _compute_gradient(
    index: int, gradient: Tensor, x: Tensor, weight: Tensor, options: tuple
) -> Tensor:
    """Return the gradient of ``x`` for ``index`` 0, and that of ``weight`` for 1."""
    mask = [index == 0, index == 1, False]
    return torch.ops.aten.convolution_backward(gradient, x, weight, None, *options, mask)[index]
