"""Convert feature maps and images to the rows whose second moments GDPP compares."""

import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.gdpp.logdet import project_features

PIXEL_EPSILON = 0.003  # The pixel stages' ridge. Fine detail has little of a patch's variance.
_MAX_GRID_SIZE = 8
_MAX_FEATURES = 1024
_MAX_PATCHES_PER_SIDE = 12


def convert_to_rows(features: Tensor) -> Tensor:
    """Map ``[B, D]``, or ``[B, D, H, W]`` at about 8x8 positions, to float32 ``[B * P, D]``."""
    if features.ndim == 4:
        features = _pool_to_grid(features).permute(0, 2, 3, 1).flatten(0, 2)
    return project_features(features.float(), _MAX_FEATURES)


def extract_pixel_stages(images: Tensor) -> list[Tensor]:
    """Map images ``[B, C, H, W]`` to two stages of rows that a classifier barely constrains.

    The rows are patches of the image, whose second moment is its local power spectrum, and
    patches of its colors at about 8x8.
    """
    colors = _pool_to_grid(images)
    return [
        _extract_patches(images, size=5, min_stride=3),
        _extract_patches(colors, size=4, min_stride=2),
    ]


def _pool_to_grid(maps: Tensor) -> Tensor:
    """Average-pool ``[B, C, H, W]`` by the integer factors that leave about 8x8 positions."""
    window = [max(1, length // _MAX_GRID_SIZE) for length in maps.shape[2:]]
    return F.avg_pool2d(maps, window) if max(window) > 1 else maps


def _extract_patches(maps: Tensor, size: int, min_stride: int) -> Tensor:
    for dim in (2, 3):
        side = maps.shape[dim]
        # An odd stride visits every phase of a generator's upsampling grid.
        stride = max(min_stride, side // _MAX_PATCHES_PER_SIDE | 1)
        maps = maps.unfold(dim, min(size, side), stride)
    return maps.movedim(1, 3).flatten(3).flatten(0, 2)
