"""Remove host-to-device copies from the layers that PGGAN and StyleGAN share.

MMagic builds their constant factors with ``torch.tensor`` in every forward pass. On a GPU, each
such call waits for the device and prevents graph capture.
"""

import torch
from mmagic.models.editors.pggan import pggan_modules
from torch import Tensor, nn
from torch.nn.init import _calculate_correct_fan


def _compute_equalized_weight(equalizer: pggan_modules.EqualizedLR, module: nn.Module) -> Tensor:
    weight = getattr(module, f'{equalizer.name}_orig')
    fan = _calculate_correct_fan(weight[0] if weight.ndim == 5 else weight, equalizer.mode)
    return weight * (equalizer.gain * equalizer.lr_mul / fan**0.5)


def _normalize_pixels(features: Tensor, eps: float = 1e-6) -> Tensor:
    norms = torch.linalg.vector_norm(features, dim=1, keepdim=True)
    return features / (norms / features.shape[1] ** 0.5 + eps)


def install() -> None:
    """Replace ``EqualizedLR.compute_weight`` and ``pixel_norm``."""
    pggan_modules.EqualizedLR.compute_weight = _compute_equalized_weight
    pggan_modules.pixel_norm = _normalize_pixels
