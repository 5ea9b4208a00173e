import json

import numpy as np
import pytest
import safetensors.torch
import torch
from generators import build_model
from PIL import Image

from mmgdpp import plugin
from mmgdpp.errors import InputError
from mmgdpp.utils.outputs import check_output_file, check_output_path


@pytest.fixture
def root(tmp_path):
    for name in ('data/cats', 'elsewhere', 'data2'):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / 'link').symlink_to(tmp_path / 'data/cats')
    (tmp_path / 'data/dogs').symlink_to(tmp_path / 'elsewhere')
    return tmp_path


@pytest.mark.parametrize(
    'name', ['data', 'data/new/a.png', 'data2/../data/a.png', 'link/a.png', 'data/dogs/a.png']
)
def test_path_inside_input_is_rejected(name, root):
    with pytest.raises(InputError, match='would write into the input'):
        check_output_path(root / name, [root / 'missing', root / 'data'])


@pytest.mark.parametrize('name', ['data2/a.png', 'data.png', 'data/../a.png'])
def test_path_outside_input_is_accepted(name, root):
    assert check_output_path(root / name, [root / 'data']) is None


def write_text(contents):
    return lambda path: path.write_text(json.dumps(contents))


UNRELATED_FILES = {
    'real.npy': lambda path: np.save(path, np.frombuffer(b'# mmgdpp', np.uint8)),
    'real.npz': lambda path: np.savez(path, samples=np.zeros(1)),
    'photo.png': lambda path: Image.new('RGB', (2, 2)).save(path),
    'photo.gif': lambda path: Image.new('RGB', (2, 2)).save(path, comment='other'),
    'other.safetensors': lambda path: safetensors.torch.save_file({'a': torch.ones(1)}, path),
    'index.html': write_text('<title>About mmgdpp</title>'),
    'classes.json': write_text({'pets/cat': 0, 'pets/dog': 1}),
    'options.json': write_text({'lr': 0.1}),
    'weather.json': write_text({'conditions': ['rain'], 'temperature': 1.5}),
    'list.json': write_text([1.0]),
    **{f'text{suffix}': write_text('text') for suffix in ('.onnx', '.pt2', '.webp', '.npz', '')},
}


@pytest.mark.parametrize('name', UNRELATED_FILES)
def test_unrelated_file_requires_overwrite(name, tmp_path):
    UNRELATED_FILES[name](path := tmp_path / name)
    with pytest.raises(InputError, match='set `overwrite`'):
        check_output_file(path)
    assert check_output_file(path, overwrite=True) == path


def test_overwrite_excludes_checkpoints_inputs_and_directories(tmp_path):
    torch.save({}, tmp_path / 'renamed.json')
    torch.save({}, tmp_path / 'old.pth', _use_new_zipfile_serialization=False)
    np.save(tmp_path / 'real.npy', np.zeros(1))
    for name in ('renamed.json', 'old.pth', 'real.npy', '.'):
        with pytest.raises(InputError, match=r'is a checkpoint|the input|not a regular file'):
            check_output_file(tmp_path / name, [tmp_path / 'real.npy'], overwrite=True)


def test_another_programs_metrics_file_is_kept(tmp_path):
    write_text({'train/loss': 0.3, 'val/accuracy': 0.9})(tmp_path / 'metrics.json')
    with pytest.raises(InputError, match='overwrite'):
        check_output_file(tmp_path / 'metrics.json')


def test_earlier_outputs_are_replaced(tmp_path):
    model = build_model('dcgan')
    for suffix in ('png', 'npy'):
        plugin.sample(model, 2, tmp_path / f'a.{suffix}')
    for suffix in ('gif', 'webp'):
        plugin.write_interpolation(model, 2, tmp_path / f'a.{suffix}', frames=1)
    write_text({'fid': 1, 'conditions/real_data': '0f'})(tmp_path / 'scores.json')
    (tmp_path / 'empty.json').touch()
    paths = list(tmp_path.iterdir())
    assert [check_output_file(path) for path in paths] == paths
