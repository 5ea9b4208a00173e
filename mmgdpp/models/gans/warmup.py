"""A learning-rate warm-up for generators whose output tanh can saturate."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmengine.optim import OptimWrapper
from torch import nn
from torch.nn.modules.batchnorm import _NormBase
from torch.optim import Optimizer, RMSprop

DEFAULT_WARMUP_STEPS = 200

_NORMALIZATION_LAYERS = (_NormBase, nn.GroupNorm, nn.LayerNorm)


def can_saturate(generator: nn.Module) -> bool:
    """Return whether ``generator`` has a tanh and no normalization layer to bound its input."""
    layers = list(generator.modules())
    has_normalization = any(isinstance(layer, _NORMALIZATION_LAYERS) for layer in layers)
    return not has_normalization and any(isinstance(layer, nn.Tanh) for layer in layers)


def needs_warmup(optimizer: Optimizer) -> bool:
    """Return whether ``optimizer`` can drive an unnormalized generator into saturation.

    RMSProp has no bias correction, so its first update is ``(1 - alpha) ** -0.5`` times its
    learning rate.
    """
    return isinstance(optimizer, RMSprop)


@contextmanager
def scale_learning_rate(wrapper: OptimWrapper, factor: float) -> Iterator[None]:
    """Multiply the learning rates within the context, so that schedulers never see the factor."""
    if factor == 1:
        yield
        return
    originals = [group['lr'] for group in wrapper.optimizer.param_groups]
    _set_learning_rates(wrapper, [original * factor for original in originals])
    try:
        yield
    finally:
        _set_learning_rates(wrapper, originals)


def _set_learning_rates(wrapper: OptimWrapper, learning_rates: list[float]) -> None:
    for group, learning_rate in zip(wrapper.optimizer.param_groups, learning_rates, strict=True):
        group['lr'] = learning_rate
    if hasattr(wrapper, 'copy_learning_rates'):  # A CUDA graph reads them from the device.
        wrapper.copy_learning_rates()
