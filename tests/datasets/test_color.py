import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from sample_data import make_image, read_image

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile('sRGB')).tobytes()
DISPLAY_P3_COLORANTS = {
    b'rXYZ': (0.5151, 0.2412, -0.0011),
    b'gXYZ': (0.2920, 0.6922, 0.0419),
    b'bXYZ': (0.1571, 0.0666, 0.7841),
}


def build_display_p3_profile():
    """Replace the colorants of the sRGB profile; the two spaces have the same transfer curve."""
    profile = bytearray(SRGB_PROFILE)
    for tag, colorant in DISPLAY_P3_COLORANTS.items():
        (offset,) = struct.unpack_from('>I', profile, profile.index(tag) + 4)
        struct.pack_into('>3i', profile, offset + 8, *(round(value * 2**16) for value in colorant))
    return bytes(profile)


@pytest.mark.parametrize(
    ('suffix', 'mode'),
    [(suffix, 'RGB') for suffix in ('png', 'jpg', 'tif', 'webp', 'avif')]
    + [('png', 'RGBA'), ('png', 'P')],
)
def test_display_p3_is_converted_to_srgb(suffix, mode, tmp_path):
    image = Image.new('RGB', (32, 32), (200, 70, 50)).quantize().convert(mode)
    image.save(tmp_path / f'a.{suffix}', icc_profile=build_display_p3_profile(), lossless=True)
    assert np.abs(read_image(tmp_path / f'a.{suffix}', 8) - (217, 56, 37)).max() <= 3


def test_transparency_is_composited_after_conversion(tmp_path):
    image = Image.new('RGBA', (8, 8), (200, 70, 50, 128))
    image.save(tmp_path / 'a.png', icc_profile=build_display_p3_profile())
    assert np.abs(read_image(tmp_path / 'a.png', 8) - (236, 155, 146)).max() <= 1


def test_gray_profile_is_applied(tmp_path):
    linear_curve = b'curv' + bytes(8)
    header = SRGB_PROFILE[4:16] + b'GRAY' + SRGB_PROFILE[20:128]
    body = header + struct.pack('>I4s2I', 1, b'kTRC', 144, len(linear_curve)) + linear_curve
    profile = struct.pack('>I', len(body) + 4) + body
    Image.new('L', (8, 8), 128).save(tmp_path / 'a.png', icc_profile=profile)
    assert np.abs(read_image(tmp_path / 'a.png', 8, channels=1) - 188).max() <= 1


@pytest.mark.parametrize(
    ('profile', 'mode'),
    [(SRGB_PROFILE, 'RGB'), (b'invalid', 'RGB'), (build_display_p3_profile(), 'L')],
    ids=['srgb', 'invalid', 'mismatched'],
)
def test_inapplicable_profile_leaves_pixels_unchanged(profile, mode, tmp_path):
    image = make_image(0).convert(mode)
    image.save(tmp_path / 'a.png', icc_profile=profile)
    assert (read_image(tmp_path / 'a.png', 24) == np.asarray(image.convert('RGB'))).all()
