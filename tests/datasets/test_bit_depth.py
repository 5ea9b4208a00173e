import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from sample_data import make_image, read_image

from mmgdpp.datasets import ImageFolder
from mmgdpp.errors import InputError

RAMP = np.arange(256).reshape(16, 16)


def read_gray_images(directory, arrays, **options):
    for index, array in enumerate(arrays):
        Image.fromarray(array).save(directory / f'{index}.tif')
    dataset = ImageFolder(directory, 16, channels=1, **options)
    return dataset.read(np.arange(len(arrays)))[:, 0].int().numpy()


@pytest.mark.parametrize(
    ('low', 'high', 'dtype'),
    [
        (0, 1023, np.uint16),
        (0, 4095, np.uint16),
        (0, 16383, np.uint16),
        (0, 65535, np.uint16),
        (-1024, 3071, np.int32),
        (0, 1, np.float32),
        (-1, 1, np.float32),
        (0, 255, np.float32),
        (0, 1e-3, np.float32),
        (-7, 5, np.float32),
    ],
)
def test_dark_and_bright_images_share_one_range(low, high, dtype, tmp_path, monkeypatch):
    messages = []
    monkeypatch.setattr(
        'mmgdpp.datasets.image_collection.log_message', lambda text, *args: messages.append(text)
    )
    expected = np.stack([RAMP // 32, RAMP])
    actual = read_gray_images(tmp_path, (low + expected * (high - low) / 255).astype(dtype))
    assert (actual == expected).all()
    assert sum(f'scaled from [{low:g}, {high:g}]' in message for message in messages) == 1


def test_slight_overshoot_is_clipped(tmp_path):
    arrays = np.full((2, 16, 16), 3000, np.uint16)
    arrays[:, 0, 0] = 4095, 4096
    images = read_gray_images(tmp_path, arrays)
    assert (images[:, 8, 8] == 187).all() and (images[:, 0, 0] == 255).all()


def test_hot_pixel_does_not_set_the_range(tmp_path):
    array = np.full((64, 64), 3000, np.uint16)
    array[0, 0] = 65535
    assert read_gray_images(tmp_path, [array])[0, 8, 8] == 187


def test_non_finite_values_affect_only_their_pixels(tmp_path):
    array, expected = (RAMP / 255).astype(np.float32), RAMP.copy()
    array[5, :3], expected[5, :3] = (np.nan, np.inf, -np.inf), (0, 255, 0)
    assert (read_gray_images(tmp_path, [array])[0] == expected).all()


def test_configured_range_clips(tmp_path):
    actual = read_gray_images(tmp_path, [RAMP.astype(np.uint16)], value_range=(100, 151))
    assert (actual[0] == ((RAMP - 100) * 5).clip(0, 255)).all()


def test_image_outside_the_inferred_range_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr('mmgdpp.datasets.image_collection._MAX_MEASURED_IMAGES', 1)
    with pytest.raises(InputError, match=r'1\.tif: .*\[0, 65535\].*\[0, 4095\].*value_range'):
        read_gray_images(tmp_path, [(RAMP * scale).astype(np.uint16) for scale in (16, 257)])


@pytest.mark.parametrize('suffix', ['png', 'tif'])
@pytest.mark.parametrize('white', [4095, 65535])
@pytest.mark.parametrize('has_alpha', [False, True])
def test_16_bit_color_uses_the_same_range(suffix, white, has_alpha, tmp_path):
    expected = np.array(make_image(0, (32, 32), (120, 60, 0)))
    pixels = (expected[..., ::-1] * (white / 255)).astype(np.uint16)
    if has_alpha:
        pixels = np.dstack([pixels, np.full((32, 32), 65535, np.uint16)])
        pixels[0, :, 3], expected[0] = 0, 255
    cv2.imwrite(str(tmp_path / f'a.{suffix}'), pixels)
    assert (read_image(tmp_path / f'a.{suffix}', 32) == expected).all()


@pytest.mark.parametrize('compression', [None, 'zlib'])
def test_16_bit_tiff_layouts_decode_to_the_reference(compression, tmp_path):
    expected = np.asarray(make_image(0, (32, 32), (127, 60, 0)))
    pixels = expected.astype(np.uint16) * 256 + 128
    for name, array, options in (
        ('planar', pixels.transpose(2, 0, 1), {'planarconfig': 'separate', 'photometric': 'rgb'}),
        ('rotated', np.rot90(pixels), {'extratags': [(274, 'H', 1, 6)]}),
        ('inverted', 65535 - pixels[..., 0], {'photometric': 'miniswhite'}),
    ):
        tifffile.imwrite(tmp_path / f'{name}.tif', array, compression=compression, **options)
        actual = read_image(tmp_path / f'{name}.tif', 32)
        assert (actual == (expected[..., :1] if name == 'inverted' else expected)).all(), name
