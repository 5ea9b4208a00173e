import pytest
from helpers import get_error_message, read_files
from mmagic_families import (
    FAMILIES,
    build_family_config,
    narrow_stylegan_networks,
    write_user_config,
)
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.errors import InputError


@pytest.mark.parametrize(
    ('config', 'missing_path'),
    [
        (FAMILIES['SNGAN'].config, 'train.txt'),
        ('biggan/biggan_2xb25-500kiters_cifar10-32x32.py', 'cifar-10-batches-py'),
    ],
)
def test_data_in_another_layout_is_rejected(config, missing_path, photos, tmp_path, monkeypatch):
    monkeypatch.delattr('mmagic.datasets.cifar10_dataset.download_and_extract_archive')
    files, path = read_files(photos), write_user_config(config, tmp_path)
    message = get_error_message('train', path, '--data', photos, '--work-dir', tmp_path / 'run')
    assert missing_path in message and '--data must have the layout' in message
    assert read_files(photos) == files


@pytest.mark.parametrize('image_count', [1, 12])
def test_image_of_another_size_is_named(image_count, tmp_path):
    cfg = build_family_config('StyleGAN2', tmp_path)
    for index in range(image_count):
        make_image(index, (9, 12)).save(tmp_path / f'data/{index}.png')
    expected = r'\d\.png has size \[12, 9\] .* expected \[8, 8\]'
    with narrow_stylegan_networks(), pytest.raises(InputError, match=expected):
        plugin.train(cfg, tmp_path / 'run')


def test_label_above_num_classes_is_named(tmp_path):
    cfg = build_family_config('SNGAN', tmp_path)
    (tmp_path / 'data/meta/train.txt').write_text(''.join(f'{i}.png {i}\n' for i in range(4)))
    with pytest.raises(InputError, match=r'3\.png has label 3, but model\.num_classes is 3'):
        plugin.train(cfg, tmp_path / 'run')


def test_config_for_converted_weights_is_rejected_for_training(tmp_path):
    path = write_user_config(FAMILIES['BigGAN-deep'].config, tmp_path)
    assert 'train_cfg' in get_error_message('train', path, '--work-dir', tmp_path / 'run')
