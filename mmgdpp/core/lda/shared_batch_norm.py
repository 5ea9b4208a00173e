"""Batch normalization for real and generated batches that differ in their classes.

A discriminator that normalizes each batch by itself matches two batches only up to a shift and a
scale. If the real batch contains classes that are not generated, samples then take their colors.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

_Statistics = tuple[Tensor, Tensor]  # The variance and the mean of each channel.


def find_batch_norm_layers(network: nn.Module) -> list[_BatchNorm]:
    """Return the BatchNorm and SyncBatchNorm layers of ``network``."""
    return [module for module in network.modules() if isinstance(module, _BatchNorm)]


def use_subset_statistics(layers: Sequence[_BatchNorm], mask: Tensor) -> AbstractContextManager:
    """Normalize a batch within the context by the mean and variance of some of its samples.

    Args:
        layers: The result of ``find_batch_norm_layers``.
        mask: Selects the samples, ``[B]``. If it selects none, all are used.
    """
    weights = (mask | ~mask.any()).float()
    weights = (weights / weights.sum())[:, None]

    def compute_statistics(layer: _BatchNorm, inputs: Tensor) -> _Statistics:
        variances, means = torch.var_mean(inputs.reshape(*inputs.shape[:2], -1), 2, correction=0)
        mean = (weights * means).sum(0)
        return (weights * (variances + (means - mean).square())).sum(0), mean

    return _replace_statistics(layers, compute_statistics)


def share_batch_statistics(layers: Sequence[_BatchNorm]) -> AbstractContextManager:
    """Normalize every batch within the context by the mean and variance of the first batch.

    The discriminator can then separate generated samples by their mean alone. All of them receive
    nearly the same gradient, and on photographs they stay nearly identical.

    Args:
        layers: The result of ``find_batch_norm_layers``.
    """
    statistics: dict[nn.Module, _Statistics] = {}

    def get_statistics(layer: _BatchNorm, inputs: Tensor) -> _Statistics:
        if layer not in statistics:
            statistics[layer] = torch.var_mean(inputs, [0, *range(2, inputs.ndim)], correction=0)
        return statistics[layer]

    return _replace_statistics(layers, get_statistics)


@contextmanager
def _replace_statistics(
    layers: Sequence[_BatchNorm], get_statistics: Callable[[_BatchNorm, Tensor], _Statistics]
) -> Iterator[None]:
    def normalize_input(layer: _BatchNorm, args: tuple[Tensor], output: Tensor) -> Tensor:
        inputs = args[0].float()
        variance, mean = get_statistics(layer, inputs)
        scale = (variance + layer.eps).rsqrt()
        if layer.affine:
            scale = scale * layer.weight
        shift = layer.bias - mean * scale if layer.affine else -mean * scale
        shape = (-1, *[1] * (inputs.ndim - 2))
        return torch.addcmul(shift.view(shape), inputs, scale.view(shape)).to(output.dtype)

    with ExitStack() as handles:
        for layer in layers:
            handles.enter_context(layer.register_forward_hook(normalize_input))
        yield
