"""Describe what cropping and resizing do to a dataset's images."""

from collections.abc import Sequence

import numpy as np

_MAX_UNREPORTED_CROP = 0.01  # Rounding alone changes an aspect ratio by about this fraction.


def describe_resizing(
    source_sizes: Sequence[tuple[int, int]], output_size: tuple[int, int], image_count: int
) -> str:
    """Return a sentence on how many images are upscaled and how many are cropped.

    Args:
        source_sizes: The width and height of every image, or of a random subset.
        output_size: The width and height to which the images are cropped and resized.
        image_count: The number of images in the dataset.
    """
    scales = np.divide(output_size, source_sizes)
    is_upscaled = scales.max(1) > 1
    lost_fractions = 1 - scales.min(1) / scales.max(1)
    is_cropped = lost_fractions > _MAX_UNREPORTED_CROP
    upscaling = cropping = 'none'
    if is_upscaled.any():
        width, height = source_sizes[scales.max(1).argmax()]
        upscaling = f'{is_upscaled.sum():,} (the smallest is {width}x{height})'
    if is_cropped.any():
        mean_loss = lost_fractions[is_cropped].mean()
        cropping = f'{is_cropped.sum():,} (by {mean_loss:.0%} of their area on average)'
    subset = '' if len(source_sizes) == image_count else 'a random '
    return (
        f'Resizing {subset}{len(source_sizes):,} of {image_count:,} images to '
        f'{output_size[0]}x{output_size[1]} upscales {upscaling} and crops {cropping}.'
    )
