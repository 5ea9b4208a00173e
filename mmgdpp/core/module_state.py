"""Context managers that protect a network's buffers and parameters during a forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def preserve_buffers(network: nn.Module) -> Iterator[None]:
    """Run on copies of the buffers, so BatchNorm and spectral-norm state is unchanged."""
    originals = [(m, dict(m._buffers)) for m in network.modules() if m._buffers]
    for module, buffers in originals:
        module._buffers.update({k: v.clone() for k, v in buffers.items() if v is not None})
    try:
        yield
    finally:
        for module, buffers in originals:
            module._buffers.update(buffers)


@contextmanager
def freeze_parameters(network: nn.Module) -> Iterator[None]:
    """Disable the gradients of the parameters of ``network``; its inputs still get gradients."""
    trainable = [p for p in network.parameters() if p.requires_grad]
    for parameter in trainable:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
