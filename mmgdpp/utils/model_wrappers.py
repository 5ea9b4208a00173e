"""Access to modules inside distributed wrappers."""

from typing import Any

from torch import nn
from torch.nn.parallel import DistributedDataParallel


def unwrap_module(module: nn.Module) -> Any:
    """Return the module inside a ``DistributedDataParallel`` wrapper, or ``module`` itself."""
    return module.module if isinstance(module, DistributedDataParallel) else module
