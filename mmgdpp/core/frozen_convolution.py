"""Cheaper forms of a frozen network's convolutions on a CPU, equal up to float32 rounding."""

from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Winograd's F(4, 3) evaluates polynomials at these points and at infinity.
_POINTS = (0.0, 1.0, -1.0, 2.0, -2.0)
_OUTPUT_TILE, _INPUT_TILE = 4, 6
_MIN_WINOGRAD_CHANNELS = 128  # With fewer, the transforms cost more than they save.


def _build_evaluation_matrix(coefficient_count: int) -> Tensor:
    """Return the matrix ``[36, n²]`` that evaluates a polynomial in two variables on the grid."""
    finite = torch.linalg.vander(torch.tensor(_POINTS).double(), N=coefficient_count)
    matrix = torch.cat([finite, torch.eye(coefficient_count)[-1:]])
    return torch.kron(matrix, matrix)


_KERNEL_TRANSFORM = _build_evaluation_matrix(3)
_INPUT_TRANSFORM = _build_evaluation_matrix(_INPUT_TILE).inverse().T.float()
_OUTPUT_TRANSFORM = _build_evaluation_matrix(_OUTPUT_TILE).T.float()


def accelerate_convolutions(network: nn.Module) -> None:
    """Replace the ``forward`` of suitable convolutions. Their weights must not change later.

    The modules themselves stay, so the network's ``repr`` and ``state_dict`` are unchanged.
    """
    for conv in network.modules():
        if type(conv) is nn.Conv2d and (form := _choose_form(conv)):
            conv.forward = form(conv)  # type: ignore[assignment]


def _choose_form(conv: nn.Conv2d) -> type['_CpuForm'] | None:
    if (conv.groups, conv.dilation, conv.padding_mode) != (1, (1, 1), 'zeros'):
        return None
    geometry = (conv.kernel_size, conv.stride, conv.padding)
    if geometry == ((3, 3), (1, 1), (1, 1)) and conv.in_channels >= _MIN_WINOGRAD_CHANNELS:
        return _WinogradForm
    return _UnshuffledStem if geometry == ((7, 7), (2, 2), (3, 3)) else None


class _CpuForm:
    """Calls ``convolve`` for float32 maps on a CPU, and otherwise the module."""

    def __init__(self, conv: nn.Conv2d) -> None:
        self.conv = conv

    def __call__(self, maps: Tensor) -> Tensor:
        if maps.is_cpu and maps.dtype == torch.float32 and not torch.is_autocast_enabled('cpu'):
            return self.convolve(maps)
        return nn.Conv2d.forward(self.conv, maps)

    def convolve(self, maps: Tensor) -> Tensor:
        raise NotImplementedError


class _UnshuffledStem(_CpuForm):
    """A 7x7 convolution of stride 2 as a 4x4 one over four times the channels.

    oneDNN is slow at the gradient of a three-channel input.
    """

    def convolve(self, maps: Tensor) -> Tensor:
        kernel = F.pixel_unshuffle(F.pad(self.conv.weight, (1, 0, 1, 0)), 2)
        padded = F.pad(maps, (4, 2 + maps.shape[3] % 2, 4, 2 + maps.shape[2] % 2))
        return F.conv2d(F.pixel_unshuffle(padded, 2), kernel, self.conv.bias)


class _WinogradForm(_CpuForm):
    """A 3x3 convolution in a quarter of the multiplications (Lavin and Gray 2016)."""

    @cached_property
    def _kernels(self) -> list[Tensor]:
        """The transformed kernel ``[36, in, out]`` of the convolution, and that of its adjoint."""
        weight = self.conv.weight.double()
        return [
            (_KERNEL_TRANSFORM @ kernel.flatten(0, 1).flatten(1))
            .unflatten(1, kernel.shape[2:])
            .float()
            for kernel in (weight.permute(2, 3, 1, 0), weight.flip(2, 3).permute(2, 3, 0, 1))
        ]

    def convolve(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[2:]
        if height % _OUTPUT_TILE or width % _OUTPUT_TILE:
            padded = F.pad(maps, (0, -width % _OUTPUT_TILE, 0, -height % _OUTPUT_TILE))
            return self.convolve(padded)[:, :, :height, :width].clone()
        outputs = _WinogradConvolution.apply(maps, *self._kernels)
        return outputs if self.conv.bias is None else outputs.add_(self.conv.bias[:, None, None])


class _WinogradConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor, adjoint_kernel: Tensor) -> Tensor:
        ctx.adjoint_kernels = adjoint_kernel, kernel
        padded = F.pad(maps.permute(2, 3, 0, 1), (0, 0, 0, 0, 1, 1, 1, 1))
        tiles = padded.unfold(0, _INPUT_TILE, _OUTPUT_TILE).unfold(1, _INPUT_TILE, _OUTPUT_TILE)
        tiles = tiles.movedim((4, 5), (0, 1))  # [6, 6, tile rows, tile columns, B, C]
        shape = len(maps), kernel.shape[2], *maps.shape[2:]
        outputs = torch.empty(shape, memory_format=torch.channels_last)
        with torch.autocast('cpu', enabled=False):
            values = _INPUT_TRANSFORM @ tiles.reshape(len(kernel), -1)
            products = values.view(len(kernel), -1, maps.shape[1]) @ kernel
            values = _OUTPUT_TRANSFORM @ products.flatten(1)
        targets = outputs.unflatten(3, (-1, _OUTPUT_TILE)).unflatten(2, (-1, _OUTPUT_TILE))
        targets = targets.permute(3, 5, 2, 4, 0, 1)
        targets.copy_(values.view_as(targets))
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _WinogradConvolution.apply(gradient, *ctx.adjoint_kernels), None, None
