"""Linear algebra that, unlike ``cholesky_solve``, does not synchronize with the host."""

from typing import Any

import torch
from torch import Tensor


class _Gram(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        return rows @ rows.T

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return (grad + grad.T) @ ctx.saved_tensors[0]


def compute_gram_matrix(rows: Tensor) -> Tensor:
    """Compute X Xᵀ, with one product in the backward pass where autograd has two."""
    return _Gram.apply(rows)


class _ChannelsLastRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        ctx.shape = maps.shape
        return maps.flatten(1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.reshape(ctx.shape).contiguous(memory_format=torch.channels_last)


def flatten_features(features: Tensor) -> Tensor:
    """``flatten(1)``, whose gradient keeps a channels-last layout.

    A contiguous gradient makes the preceding layers select much slower kernels.
    """
    if features.is_contiguous() or not features.is_contiguous(memory_format=torch.channels_last):
        return features.flatten(1)
    return _ChannelsLastRows.apply(features)


def compute_cholesky_factor(matrix: Tensor) -> Tensor:
    """Compute the lower factor L of a positive definite matrix. NaN propagates without error."""
    return torch.linalg.cholesky_ex(matrix).L


def whiten(factor: Tensor, columns: Tensor) -> Tensor:
    """Compute L⁻¹ X for the lower triangular ``factor`` L and ``columns`` X."""
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def solve_upper_triangular(factor: Tensor, whitened: Tensor) -> Tensor:
    """Compute (L Lᵀ)⁻¹ X from ``whiten(L, X)``."""
    return torch.linalg.solve_triangular(factor.mT, whitened, upper=True)
