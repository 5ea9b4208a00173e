"""Low-resolution pixels as features."""

import torch
import torch.nn.functional as F
from torch import Tensor


def downsample_images(images: Tensor, size: int = 16) -> Tensor:
    """Average-pool uint8 images ``[B, C, H, W]`` to at most ``size`` pixels a side, in [0, 1]."""
    shape = min(size, images.shape[2]), min(size, images.shape[3])
    return torch.cat([F.adaptive_avg_pool2d(x.float(), shape) for x in images.split(32)]) / 255


def extract_pixel_features(samples: Tensor) -> Tensor:
    """Return features ``[B, D]``: downsampled and flattened images, or unchanged points."""
    return samples.float() if samples.ndim == 2 else downsample_images(samples).flatten(1)
