"""Convert an 8-bit image in any mode and color space to opaque sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_BASE_MODES = {'1': 'L', 'L': 'L', 'LA': 'L', 'CMYK': 'CMYK'}
_PROFILE_MODES = {'RGB ': 'RGB', 'GRAY': 'L', 'CMYK': 'CMYK'}


def convert_to_srgb(image: Image.Image, icc_profile: bytes | None) -> Image.Image:
    """Apply ``icc_profile`` and composite transparency over white.

    As in browsers, a profile that is invalid or is for another color model is ignored.

    Returns:
        An image that Pillow can convert to both ``RGB`` and ``L``.
    """
    base_mode = _BASE_MODES.get(image.mode, 'RGB')
    transform = _build_transform(icc_profile, base_mode) if icc_profile else None
    alpha = None
    if image.has_transparency_data:
        image = image.convert('RGBA')
        alpha = image.getchannel('A')
    if transform:
        image = transform.apply(image.convert(base_mode))
    if alpha:
        image.putalpha(alpha)
        image = Image.alpha_composite(Image.new('RGBA', image.size, 'white'), image)
    return image.convert('RGB') if image.mode == 'LAB' else image


@lru_cache(maxsize=64)
def _build_transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from ``mode`` to sRGB, or None if the pixels need none."""
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        if _PROFILE_MODES.get(profile.profile.xcolor_space) != mode:
            return None
        # Threads share the transform, and LittleCMS's pixel cache is not thread-safe.
        transform = ImageCms.buildTransform(
            profile, ImageCms.createProfile('sRGB'), mode, 'RGB', flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    # The many sRGB profiles in use differ by rounding only; their images keep their exact values.
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    colors = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)
    probe = Image.fromarray(colors).convert(mode)
    difference = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert('RGB'))
    return transform if np.abs(difference).mean() > 0.5 else None
