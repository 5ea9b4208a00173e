"""Exponential moving average of the generator's weights."""

from typing import Any

import torch
from mmagic.models.base_models import ExponentialMovingAverage
from mmagic.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class AveragedGenerator(ExponentialMovingAverage):
    """An exponential moving average with warmup.

    The averaging window is the last tenth of all updates, and at most ``1 / momentum`` updates.
    BatchNorm statistics are averaged with the weights. The state dict is that of MMagic's
    ``ExponentialMovingAverage``.

    Args:
        model: The generator.
        momentum: Minimum weight of the current parameters in each update.
        interval: Number of calls to ``update_parameters`` per update.
    """

    def __init__(self, model: nn.Module, momentum: float = 0.002, interval: int = 1) -> None:
        super().__init__(model, momentum, interval, update_buffers=True)
        self._update_count = 0  # Host copy of ``steps``, to avoid device synchronization.

    @torch.no_grad()
    def update_parameters(self, model: nn.Module) -> None:
        """Interpolate the average toward ``model`` in one fused call."""
        if self._update_count % self.interval == 0:
            weight = max(self.momentum, 10 / (10 + self._update_count // self.interval))
            torch._foreach_lerp_(
                _collect_float_tensors(self.module), _collect_float_tensors(model), weight
            )
        self._update_count += 1
        self.steps.fill_(self._update_count)

    def _load_from_state_dict(self, *args: Any) -> None:
        super()._load_from_state_dict(*args)
        self._update_count = int(self.steps)


def _collect_float_tensors(network: nn.Module) -> list[Tensor]:
    """Collect floating-point parameters and buffers, with less overhead than ``parameters()``."""
    direct_tensors = (*network._parameters.values(), *network._buffers.values())
    tensors = [
        tensor for tensor in direct_tensors if tensor is not None and tensor.is_floating_point()
    ]
    for child in network._modules.values():
        if child is not None:
            tensors += _collect_float_tensors(child)
    return tensors
