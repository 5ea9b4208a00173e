"""Select the device in modules that also work without MMEngine."""

import torch


def get_device() -> str:
    """Return the type of the available accelerator, such as ``'cuda'``, or else ``'cpu'``."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else 'cpu'
