"""Give each feature mean 0 and variance 1 over the batch, as a BatchNorm discriminator does."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmgdpp.core.distributed import average_over_ranks

_VARIANCE_FLOOR = 1e-2  # The fraction of the mean variance that is added to each.


def standardize_features(features: Tensor, distributed: bool = False) -> Tensor:
    """Standardize ``[B, D]`` by its batch statistics, with a floor on each variance."""
    return _Standardize.apply(features, distributed)


def _compute_batch_mean(rows: Tensor, distributed: bool) -> Tensor:
    return average_over_ranks(rows.mean(0)) if distributed else rows.mean(0)


class _Standardize(torch.autograd.Function):
    """A custom backward pass, because the statistics couple the gradients of all ranks."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, distributed: bool) -> Tensor:
        centered = features - _compute_batch_mean(features, distributed)
        variances = _compute_batch_mean(centered.square(), distributed)
        # The floor is proportional to the mean variance, so the result is scale-invariant.
        scales = variances.add(variances.mean(), alpha=_VARIANCE_FLOOR).add_(1e-10).rsqrt_()
        ctx.save_for_backward(result := centered.mul_(scales), scales)
        ctx.distributed = distributed
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        result, scales = ctx.saved_tensors
        projection = _compute_batch_mean(grad * result, ctx.distributed)
        projection += _VARIANCE_FLOOR * (projection * scales.square()).mean() / scales.square()
        centered = grad - _compute_batch_mean(grad, ctx.distributed)
        return centered.addcmul_(result, projection, value=-1).mul_(scales), None
