"""Batch normalization with one set of statistics for real and generated batches."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def find_batch_norm_layers(network: nn.Module) -> list[_BatchNorm]:
    """Return the BatchNorm and SyncBatchNorm layers of ``network``."""
    return [module for module in network.modules() if isinstance(module, _BatchNorm)]


@contextmanager
def share_batch_statistics(layers: Sequence[_BatchNorm]) -> Iterator[None]:
    """Normalize every batch within the context by the mean and variance of the first batch.

    A discriminator that normalizes each batch by itself cannot observe a difference between the
    means of two batches. It then matches samples only up to a shift and a scale, which is wrong
    if the batches differ in class proportions. Pass the real batch first.

    Args:
        layers: The result of ``find_batch_norm_layers``.
    """
    statistics: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def normalize_input(layer: _BatchNorm, args: tuple[Tensor], output: Tensor) -> Tensor:
        inputs = args[0].float()
        if layer not in statistics:
            statistics[layer] = torch.var_mean(inputs, [0, *range(2, inputs.ndim)], correction=0)
        variance, mean = statistics[layer]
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
