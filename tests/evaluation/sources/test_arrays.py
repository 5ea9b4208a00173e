import numpy as np
import pytest
import torch
from PIL import Image

from mmgdpp.datasets import ImageFolder
from mmgdpp.errors import InputError
from mmgdpp.evaluation.sources import open_files
from mmgdpp.evaluation.sources.formats import assign_shape, assign_value_ranges

RGBA = np.random.default_rng(0).integers(256, size=(5, 8, 8, 4), dtype=np.uint8)
PIXELS = RGBA[..., :3]
OPAQUE = RGBA | np.uint8([0, 0, 0, 255])


def read_file(path, size=None, channels=None, value_range=None):
    source = open_files(path)
    assign_shape([source], size, channels)
    assign_value_ranges([], source, value_range, None)
    return source.dataset.read(np.arange(len(source.dataset)))


def read_array(array, directory, **options):
    np.save(directory / 'array.npy', array)
    return read_file(directory / 'array.npy', **options)


@pytest.mark.parametrize(
    'array',
    [
        PIXELS,
        PIXELS.transpose(0, 3, 1, 2),
        np.asfortranarray(PIXELS),
        PIXELS.astype('>i4'),
        PIXELS.astype(np.float32),
        (PIXELS / 255).astype(np.float16),
        PIXELS / 127.5 - 1,
        PIXELS.astype(np.uint16) * 257,
        (PIXELS * (4095 / 255)).round().astype(np.uint16),
        OPAQUE,
        OPAQUE.transpose(0, 3, 1, 2) / 127.5 - 1,
    ],
)
def test_layouts_and_value_ranges_are_equivalent(array, tmp_path):
    assert np.array_equal(read_array(array, tmp_path).permute(0, 2, 3, 1), PIXELS)


@pytest.mark.parametrize('channels', [1, 3])
@pytest.mark.parametrize(
    'array', [PIXELS[:, :6], PIXELS[..., 0], RGBA], ids=['wide', 'gray', 'transparent']
)
def test_conversion_matches_image_folder(array, channels, tmp_path):
    for index, pixels in enumerate(array):
        Image.fromarray(pixels).save(tmp_path / f'{index}.png')
    expected = ImageFolder(tmp_path, 4, channels).read(np.arange(5))
    assert torch.equal(read_array(array, tmp_path, size=4, channels=channels), expected)


@pytest.mark.parametrize(
    ('array', 'message'),
    [
        (np.zeros(5), r'shape \[5\]'),
        (PIXELS[0], r'shape \[8, 8, 3\]'),
        (PIXELS[:0], r'shape \[0, 8, 8, 3\]'),
        (np.zeros((5, 8, 8, 5), np.uint8), '1, 3 or 4 channels'),
        (np.array([[None]]), 'not a numeric'),
        (np.array([['a']]), 'dtype <U1'),
        (np.full((5, 2), np.nan), 'NaN'),
        (np.full((5, 8, 8), np.inf), 'NaN or infinite'),
        (PIXELS / 200, 'range is unclear'),
        (PIXELS / 255 - 0.05, 'range is unclear'),
        (PIXELS * 256.0, 'range is unclear'),
    ],
)
def test_invalid_arrays_are_rejected(array, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_array(array, tmp_path)


def test_explicit_value_range_clips(tmp_path):
    actual = read_array(PIXELS / 200, tmp_path, value_range=(0, 1)).permute(0, 2, 3, 1)
    assert np.abs(actual.numpy() - (PIXELS * 1.275).clip(0, 255)).max() <= 0.501


@pytest.mark.parametrize(
    ('arrays', 'real_classes', 'expected'),
    [
        ({'x': PIXELS}, 'ab', None),
        ({'arr_0': PIXELS, 'mu': np.zeros(3)}, 'ab', None),
        ({'arr_0': PIXELS, 'arr_1': [1, 1, 0, 0, 7]}, 'ab', [1, 1, 0, 0, -1]),
        ({'images': PIXELS, 'labels': [[2.0]] * 5}, ['1', '10', '2'], [2] * 5),
        ({'images': PIXELS, 'labels': [1, 1, 1, 1, 0]}, ['1', '2'], [1, 1, 1, 1, 0]),
        ({'samples': PIXELS, 'labels': list('babab')}, 'abc', [1, 0, 1, 0, 1]),
        (
            {'x': PIXELS, 'labels': [0, 0, 0, 1, 1], 'class_names': ['c', 'a']},
            'abc',
            [2] * 3 + [0] * 2,
        ),
        ({'x': PIXELS, 'labels': list('xxxyy')}, 'abc', None),
    ],
)
def test_npz_labels_are_matched_to_real_classes(arrays, real_classes, expected, tmp_path):
    np.savez_compressed(path := tmp_path / 'batch.npz', **arrays)
    assert np.array_equal(read_file(path).permute(0, 2, 3, 1), PIXELS)
    labels = open_files(path).match_labels(list(real_classes))
    assert (labels if labels is None else labels.tolist()) == expected


@pytest.mark.parametrize(
    ('arrays', 'message'),
    [
        ({'a': PIXELS, 'b': PIXELS}, r"arrays \['a', 'b'\]"),
        ({'images': PIXELS, 'labels': [0, 1]}, 'each of its 5 samples'),
        ({'images': PIXELS, 'labels': [0.5] * 5}, 'dtype float64'),
        ({'images': PIXELS, 'labels': [2] * 5, 'class_names': ['a']}, 'must index its 1'),
        ({'images': PIXELS, 'labels': [None] * 5}, r'not a numeric \.npz'),
    ],
)
def test_invalid_npz_is_rejected(arrays, message, tmp_path):
    np.savez(tmp_path / 'batch.npz', **arrays)
    with pytest.raises(InputError, match=message):
        open_files(tmp_path / 'batch.npz')
