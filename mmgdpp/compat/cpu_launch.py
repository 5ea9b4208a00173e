"""Let MMEngine's launchers start a process group on a machine without CUDA."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def skip_cuda_device_selection() -> Iterator[None]:
    """Disable ``torch.cuda.set_device``, which every MMEngine launcher calls, within a block."""
    set_device = torch.cuda.set_device
    torch.cuda.set_device = lambda device: None
    try:
        yield
    finally:
        torch.cuda.set_device = set_device
