import json
import os
import shutil
from unittest.mock import Mock

import pytest
from mmagic.registry import DATASETS
from sample_data import build_mmagic_dataset, make_image

from mmgdpp import datasets
from mmgdpp.datasets import compare_fingerprint, compute_content_digest, compute_fingerprint
from mmgdpp.errors import InputError


@pytest.fixture(params=['ImageFolder', 'BasicImageDataset', 'GrowScaleImgDataset'])
def build_dataset(request):
    if request.param == 'ImageFolder':
        return datasets.ImageFolder
    return lambda root: build_mmagic_dataset(request.param, root)


@pytest.fixture
def root(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / 'copy')


def test_moved_dataset_is_allowed(build_dataset, photos, root):
    stored = json.loads(json.dumps(compute_fingerprint(build_dataset(photos))))
    assert stored['sample_count'] == 48
    assert compare_fingerprint(stored, build_dataset(root)) == []


def test_grown_dataset_is_allowed(build_dataset, root):
    stored = compute_fingerprint(build_dataset(root))
    for index in range(100):
        make_image(100 + index).save(root / 'cats' / f'0_{index}.png')
    assert compare_fingerprint(stored, build_dataset(root)) == [
        f'{root} has 148 samples; it had 48.'
    ]


def test_few_repaired_and_removed_files_are_reported(build_dataset, root):
    stored = compute_fingerprint(build_dataset(root))
    make_image(100).save(root / 'dogs/03.png')
    (root / 'cats/01.png').unlink()
    count, content = compare_fingerprint(stored, build_dataset(root))
    assert '47 samples; it had 48' in count
    assert '1 of 48 checked samples have different content (such as dogs/03)' in content
    assert '1 of 48 checked samples are missing (such as cats/01)' in content


def test_different_content_under_equal_names_is_rejected(build_dataset, root):
    stored = compute_fingerprint(build_dataset(root))
    for index, path in enumerate(root.rglob('*.png')):
        make_image(100 + index).save(path)
    with pytest.raises(InputError, match=r'copy is not the dataset.*48 of 48 .* different content'):
        compare_fingerprint(stored, build_dataset(root))


def test_subset_is_rejected(build_dataset, root):
    stored = compute_fingerprint(build_dataset(root))
    with pytest.raises(InputError, match=r'owls is not the dataset.*32 of 48 .* missing'):
        compare_fingerprint(stored, build_dataset(root / 'owls'))


def test_renamed_class_is_reported(root):
    stored = compute_fingerprint(datasets.ImageFolder(root))
    assert stored['class_names'] == ['cats', 'dogs', 'owls']
    (root / 'cats').rename(root / 'tigers')
    assert compare_fingerprint(stored, datasets.ImageFolder(root)) == [
        f"The class names of {root} changed: added ['tigers'], removed ['cats']."
    ]


@pytest.mark.parametrize('name', ['MNISTImages', 'StackedMNIST', 'CelebAImages', 'LSUNImages'])
def test_fingerprint_does_not_depend_on_size(name, published):
    small, large = (
        DATASETS.build({'type': name, 'data_root': str(published), 'size': size})
        for size in (16, 32)
    )
    assert compute_fingerprint(small) == compute_fingerprint(large)
    with pytest.raises(InputError, match='Digits is not the dataset'):
        compare_fingerprint(compute_fingerprint(small), datasets.Digits())


def test_mixtures_are_identified_by_their_distribution():
    stored = compute_fingerprint(datasets.GaussianMixture('ring', 100))
    assert compare_fingerprint(stored, datasets.GaussianMixture('ring', 100, rarest=1)) == []
    for different in (('grid', 100), ('ring', 100, 0.5)):
        with pytest.raises(InputError, match='different content'):
            compare_fingerprint(stored, datasets.GaussianMixture(*different))


def test_digest_covers_every_byte_but_no_file_name(build_dataset, root):
    path = root / 'cats/large.png'
    path.write_bytes(bytes(5 * 2**20))
    expected = compute_content_digest(build_dataset(root))
    path = path.rename(root / 'cats/-.png')
    assert compute_content_digest(build_dataset(root)) == expected
    path.write_bytes(bytes(5 * 2**20 - 1) + b'x')
    assert compute_content_digest(build_dataset(root)) != expected


def test_changed_label_is_reported(root):
    stored = compute_fingerprint(datasets.ImageFolder(root))
    (root / 'cats/15.png').rename(root / 'dogs/-.png')
    assert compare_fingerprint(stored, datasets.ImageFolder(root)) == [
        f'In {root}, a few samples or their labels changed.'
    ]


def test_changes_between_the_probes_are_rejected(tmp_path):
    for index in range(130):
        (tmp_path / f'{index:03}.png').write_text(str(index))
    stored = compute_fingerprint(datasets.ImageFolder(tmp_path))
    for index in set(range(130)) - {probe['index'] for probe in stored['probes']}:
        (tmp_path / f'{index:03}.png').write_text('black')
    with pytest.raises(InputError, match=r'6\d of 128 checked samples are modified'):
        compare_fingerprint(stored, datasets.ImageFolder(tmp_path))
    stored_by_0_5 = {key: stored[key] for key in ('sample_count', 'class_names', 'probes')}
    assert compare_fingerprint(stored_by_0_5, datasets.ImageFolder(tmp_path)) == []


def test_unchanged_files_are_read_once(root, monkeypatch):
    monkeypatch.setattr(datasets.checksums, '_TIMESTAMP_RESOLUTION_NS', 0)
    expected = compute_content_digest(datasets.ImageFolder(root))
    checksum_file = Mock(wraps=datasets.checksums._checksum_file)
    monkeypatch.setattr(datasets.checksums, '_checksum_file', checksum_file)
    assert compute_content_digest(datasets.ImageFolder(root)) == expected
    assert not checksum_file.called
    path = root / 'cats/00.png'
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, (0, 0))
    assert compute_content_digest(datasets.ImageFolder(root)) != expected
