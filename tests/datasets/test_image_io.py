import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sample_data import make_image, read_image

from mmgdpp.errors import InputError

CLEAN = make_image(0, (32, 32), (120, 60, 0))
GRAY = CLEAN.convert('L')


def make_deep_gray(white, dtype=np.uint16):
    return Image.fromarray((np.asarray(GRAY) * (white / 255)).astype(dtype))


def pad_image(size, corner):
    canvas = Image.new('RGB', size, 'blue')
    canvas.paste(CLEAN, corner)
    return canvas


def make_exif_options(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return {'exif': tags.tobytes()}


ROTATED = CLEAN.transpose(Image.Transpose.ROTATE_90)
ENCODINGS = {
    'a.JPG': (CLEAN, {'quality': 95}, CLEAN),
    'a.Jpeg': (CLEAN, {'quality': 95, 'progressive': True}, CLEAN),
    'a.webp': (CLEAN, {'lossless': True}, CLEAN),
    'a.BMP': (CLEAN, {}, CLEAN),
    'a.tiff': (CLEAN, {}, CLEAN),
    'a.avif': (CLEAN, {'quality': 95}, CLEAN),
    'animated.gif': (CLEAN, {'save_all': True, 'append_images': [ROTATED]}, CLEAN),
    'really a png.jpg': (CLEAN, {'format': 'png'}, CLEAN),
    'gray.png': (GRAY, {}, GRAY),
    'palette.png': (CLEAN.quantize(), {}, CLEAN.quantize()),
    'cmyk.jpg': (CLEAN.convert('CMYK'), {'quality': 95}, CLEAN),
    'cmyk.tif': (CLEAN.convert('CMYK'), {}, CLEAN),
    'opaque rgba.png': (CLEAN.convert('RGBA'), {}, CLEAN),
    '16-bit.png': (make_deep_gray(65535), {}, GRAY),
    '12 bits in 16.png': (make_deep_gray(4095), {}, GRAY),
    '8 bits in 16.tif': (make_deep_gray(255), {}, GRAY),
    'float.tif': (make_deep_gray(1, np.float32), {}, GRAY),
    'rotated.jpg': (ROTATED, {'quality': 95, **make_exif_options(6)}, CLEAN),
    'rotated.png': (ROTATED, make_exif_options(6), CLEAN),
    'rotated.tif': (ROTATED, make_exif_options(6), CLEAN),
    'rotated.webp': (ROTATED, {'lossless': True, **make_exif_options(6)}, CLEAN),
    'rotated.avif': (ROTATED, {'quality': 95, **make_exif_options(6)}, CLEAN),
    'rotated 16-bit.png': (make_deep_gray(65535).rotate(90), make_exif_options(6), GRAY),
    'rotated 16-bit.tif': (make_deep_gray(65535).rotate(90), make_exif_options(6), GRAY),
    'a.ppm': (CLEAN, {}, CLEAN),
    'a.jp2': (CLEAN, {}, CLEAN),
    'lab.tif': (CLEAN.convert('LAB'), {}, CLEAN),
    'ycbcr.tif': (CLEAN.convert('YCbCr'), {}, CLEAN),
    'bilevel.png': (GRAY.convert('1'), {}, GRAY.convert('1')),
    'gray with alpha.png': (GRAY.convert('LA'), {}, GRAY),
    'palette with alpha.tif': (CLEAN.quantize().convert('PA'), {}, CLEAN.quantize()),
    '32-bit.tif': (make_deep_gray(65535, np.int32), {}, GRAY),
    'wide.png': (pad_image((64, 32), (16, 0)), {}, CLEAN),
    'tall.png': (pad_image((32, 96), (0, 32)), {}, CLEAN),
    'large.jpg': (CLEAN.resize((1000, 1000)), {}, CLEAN),
    '猫 ünï ✓.png': (CLEAN, {}, CLEAN),
}


@pytest.mark.parametrize('name', ENCODINGS)
def test_each_encoding_decodes_to_the_reference(name, tmp_path):
    image, options, expected = ENCODINGS[name]
    image.save(tmp_path / name, **options)
    pixels = read_image(tmp_path / name, 32)
    assert np.abs(pixels - np.asarray(expected.convert('RGB'))).mean() < 2.5
    gray = read_image(tmp_path / name, 32, channels=1)[..., 0]
    assert np.abs(gray - np.asarray(expected.convert('L'))).mean() < 2.5


@pytest.mark.parametrize(
    ('name', 'expected'),
    [('upright.HEIC', CLEAN), ('rotated.heic', CLEAN), ('display_p3.heic', (217, 56, 37))],
)
def test_heic_decodes_to_the_reference(name, expected):
    # The files are stored because no dependency encodes HEIC. The last is P3's (200, 70, 50).
    pixels = read_image(Path(__file__).parent / 'heic' / name, 32)
    assert np.abs(pixels - np.asarray(expected)).mean() < 2.5


@pytest.mark.parametrize('mode', ['RGBA', 'LA', 'P'])
def test_transparency_is_composited_over_white(mode, tmp_path):
    image = Image.new(mode, (8, 8), 0)
    image.save(tmp_path / 'a.png', **({'transparency': 0} if mode == 'P' else {}))
    assert (read_image(tmp_path / 'a.png', 8) == 255).all()


@pytest.mark.parametrize(
    ('byte_count', 'cause'), [(0, 'empty'), (3, 'cannot identify'), (700, 'truncated')]
)
def test_corrupt_file_error_names_the_file_and_cause(byte_count, cause, tmp_path):
    path = tmp_path / 'broken.jpg'
    CLEAN.save(path, quality=100)
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(InputError, match=rf'broken\.jpg: .*{cause}'):
        read_image(path, 32)


@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
@pytest.mark.parametrize('side', [16000, 100000])
def test_oversized_image_is_rejected_from_its_header(side, tmp_path):
    path = tmp_path / 'oversized.png'
    CLEAN.save(path)
    data = path.read_bytes()
    header = b'IHDR' + struct.pack('>2I', side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack('>I', zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match=r'oversized\.png has more than 250,000,000 pixels'):
        read_image(path, 32)
