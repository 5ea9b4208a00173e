import shutil
from collections import Counter

import numpy as np
import pytest
from generators import build_model
from helpers import (
    get_error_message,
    read_files,
    run_command,
)
from PIL import Image
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.errors import InputError


@pytest.mark.parametrize('order', ['None', 'RGB'])
def test_samples_have_dataset_channel_order(order, tmp_path):
    (tmp_path / 'red').mkdir()
    for index in range(8):
        make_image(index, tint=(127, 0, 0)).save(tmp_path / 'red' / f'{index}.png')
    options = [
        'size=8',
        'train_dataloader.batch_size=8',
        'train_dataloader.num_workers=0',
        'train_cfg.val_begin=999',
        'default_hooks.gdpp=None',
        f'model.data_preprocessor.output_channel_order={order}',
    ]
    directory = tmp_path / 'run'
    flags = ['--data', tmp_path / 'red', '--work-dir', directory, '--max-iters', 100]
    run_command('train', 'mmgdpp::gdpp/vae-gdpp_folder.py', *flags, '--cfg-options', *options)
    for out in ('a.npy', 'a.png', 'each'):
        run_command('sample', directory / 'final.pth', '-n', 9, '--out', tmp_path / out)
    files = [tmp_path / 'a.png', tmp_path / 'each/000008.png', directory / 'samples/iter_100.png']
    for pixels in [np.load(tmp_path / 'a.npy'), *(np.asarray(Image.open(f)) for f in files)]:
        red, _, blue = pixels.reshape(-1, 3).mean(0)
        assert red > blue + 30


def test_output_formats_hold_equal_samples(conditional_checkpoint, tmp_path):
    def sample_array(count, *flags):
        run_command(
            'sample', conditional_checkpoint, '-n', count, '--out', tmp_path / 'a.npy', *flags
        )
        return np.load(tmp_path / 'a.npy')

    many = sample_array(300)
    assert (many.shape, many.dtype) == ((300, 16, 16, 3), np.uint8)
    assert (sample_array(3) == many[:3]).all() and (sample_array(3, '--seed', 1) != many[:3]).any()
    assert (sample_array(3, '--label', 'owls') == sample_array(3, '--label', 2)).all()
    assert (sample_array(3, '--label', 'owls') != sample_array(3, '--label', 'cats')).any()
    run_command('sample', conditional_checkpoint, '-n', 3, '--out', tmp_path / 'new/directory')
    owl = np.asarray(Image.open(tmp_path / 'new/directory/owls/000002.png'))
    assert (owl == sample_array(3, '--label', 'owls')[2]).all()
    run_command('sample', conditional_checkpoint, '-n', 3, '--label', 2, '--out', tmp_path / 'owls')
    assert (np.asarray(Image.open(tmp_path / 'owls/000002.png')) == owl).all()
    batch = plugin.generate_samples(plugin.load_model(conditional_checkpoint), 300)
    assert (batch.samples.movedim(1, 3).numpy() == many).all()
    assert (sample_array(300, '--label', 2) == many)[batch.labels == 2].all()
    assert 'exists' in get_error_message(
        'sample', conditional_checkpoint, '--out', tmp_path / 'new/directory'
    )


def test_points_are_written_as_floats(tmp_path):
    run_command('train', 'mmgdpp::gdpp/mlp-gdpp_grid.py', '--work-dir', tmp_path, '--max-iters', 2)
    for out in ('a.npy', 'a.png'):
        run_command('sample', tmp_path / 'final.pth', '-n', 5, '--out', tmp_path / out)
    points = np.load(tmp_path / 'a.npy')
    assert (points.shape, points.dtype) == ((5, 2), np.float32)
    assert 'not conditional' in get_error_message(
        'sample', tmp_path / 'final.pth', '--label', 1, '--out', 'a.npy'
    )


def test_samples_never_modify_training_data(conditional_checkpoint, photos, tmp_path):
    moved_photos = shutil.copytree(photos, tmp_path / 'moved')
    files = read_files(photos) | read_files(moved_photos)
    for path in (photos / 'cats/00.png', photos / 'generated', moved_photos / 'cats/00.png'):
        assert f'--out {path}' in get_error_message('sample', conditional_checkpoint, '--out', path)
    assert read_files(photos) | read_files(moved_photos) == files


def test_grid_can_be_overwritten(conditional_checkpoint, tmp_path):
    for count in (1, 4):
        run_command('sample', conditional_checkpoint, '-n', count, '--out', tmp_path / 'grid.png')
    assert Image.open(tmp_path / 'grid.png').width > 2 * 16


def test_overrides_without_config_are_rejected(conditional_checkpoint, tmp_path):
    arguments = ['--out', tmp_path / 'a.png', '--cfg-options', 'width=8']
    assert 'needs --config' in get_error_message('sample', conditional_checkpoint, *arguments)


@pytest.mark.parametrize(
    ('kind', 'count', 'expected'),
    [
        ('ldgan-cond', 260, {'cats': 87, 'dogs': 87, 'owls': 87}),
        ('negatives', 4, {'0': 2, '2': 2}),
        ('sagan', 1, {'0': 1, '1': 1, '2': 1}),
    ],
)
def test_class_directories_have_equal_counts(kind, count, expected, tmp_path):
    model = build_model(kind)
    assert plugin.sample(model, count, tmp_path) == sum(expected.values())
    assert Counter(path.parent.name for path in tmp_path.rglob('*.png')) == expected
    for name in expected:
        path = max((tmp_path / name).iterdir())
        image = plugin.generate_samples(model, int(path.stem) + 1, label=name).samples[-1]
        assert (np.asarray(Image.open(path)) == image.movedim(0, 2).numpy()).all()


def test_class_names_stay_inside_output_directory(tmp_path):
    model = build_model('ldgan-cond')
    model.class_names = ['..', '../cats', 'cats/dogs']
    plugin.sample(model, 3, tmp_path / 'out')
    paths = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob('*.png'))
    assert paths == ['out/_./000000.png', 'out/_._cats/000001.png', 'out/cats_dogs/000002.png']


def test_class_directory_cannot_be_training_data(tmp_path):
    model = build_model('ldgan-cond')
    (tmp_path / 'dogs').mkdir()
    model.dataset_info = {'roots': [str(tmp_path / 'dogs')]}
    with pytest.raises(InputError, match='would write into'):
        plugin.sample(model, 3, tmp_path)
    assert not read_files(tmp_path)


def test_overwrite_replaces_earlier_samples_of_a_directory(tmp_path):
    model = build_model('dcgan')
    plugin.sample(model, 3, tmp_path)
    make_image(0).save(tmp_path / '7.png')
    plugin.sample(model, 1, tmp_path, seed=1, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ['000000.png', '7.png']
    expected = plugin.generate_samples(model, 1, seed=1).samples[0].movedim(0, 2)
    assert (np.asarray(Image.open(tmp_path / '000000.png')) == expected.numpy()).all()


@pytest.mark.parametrize('kind', ['ldgan-cond', 'dcgan'])
def test_archive_holds_samples_with_their_labels(kind, tmp_path):
    model = build_model(kind)
    for count in (1, 260):  # The second archive replaces the first.
        plugin.sample(model, count, tmp_path / 'a.npz')
    archive, expected = dict(np.load(tmp_path / 'a.npz')), plugin.generate_samples(model, 260)
    np.testing.assert_array_equal(archive.pop('samples'), expected.samples.movedim(1, 3))
    if expected.labels is not None:
        np.testing.assert_array_equal(archive.pop('labels'), expected.labels, strict=True)
        assert archive.pop('class_names').tolist() == ['cats', 'dogs', 'owls']
    assert not archive


def test_conditional_grid_has_one_named_row_per_class(tmp_path):
    model = build_model('ldgan-cond')
    assert plugin.sample(model, 5, tmp_path / 'a.png') == 6
    grid = np.asarray(Image.open(tmp_path / 'a.png'))
    assert len(grid) == 3 * 17 + 1
    for row, name in enumerate(model.class_names):
        expected = plugin.generate_samples(model, 6, label=name).samples[3 + row].movedim(0, 2)
        pixels = grid[17 * row + 1 : 17 * row + 17]
        np.testing.assert_array_equal(pixels[:, -17:-1], expected)
        assert pixels[:, :-35].min() < 64 and pixels[:, :-35].mean() > 128
