import json
import shutil
import struct
import zipfile
import zlib
from itertools import islice

import numpy as np
import pytest
import torch
from helpers import find_mismatched_keys, load_final_checkpoint, train_model

from mmgdpp.datasets import ImageFolder, compute_fingerprint
from mmgdpp.datasets.stream import stream_batches
from mmgdpp.errors import InputError


def write_archive(directory, path, prefix='', compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, 'w', compression) as archive:
        for file in sorted(directory.rglob('*'), reverse=True):
            archive.write(file, prefix + file.relative_to(directory).as_posix())
        archive.writestr('__MACOSX/._00.png', b'metadata')
    return path


@pytest.mark.parametrize('prefix', ['', 'photos/'])
def test_archive_batches_match_directory_with_workers(prefix, photos, tmp_path):
    archive = ImageFolder(write_archive(photos, tmp_path / 'a.zip', prefix), 8, cache_gb=0)
    directory = ImageFolder(photos, 8)
    assert compute_fingerprint(archive) == compute_fingerprint(directory)
    expected_batches = islice(stream_batches(directory, 8, 1, 0), 40)
    batches = stream_batches(archive, 8, 1, 0, num_workers=2)
    for expected, batch in zip(expected_batches, batches, strict=False):
        assert torch.equal(batch.samples, expected.samples)
        assert torch.equal(batch.labels, expected.labels)


def test_stylegan_archive_training_matches_directory(photos, tmp_path):
    directory = tmp_path / 'classes'
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w') as archive:
        labels = []
        for index, path in enumerate(sorted(photos.rglob('*.png'))):
            labels.append([f'{index // 20:05}/img{index:08}.png', index // 16])
            archive.write(path, labels[-1][0])
            shutil.copytree(path.parent, directory / str(index // 16), dirs_exist_ok=True)
        archive.writestr('dataset.json', json.dumps({'labels': labels}))
    train_model('ldgan-cond', directory, tmp_path / 'expected', max_iters=3)
    train_model('ldgan-cond', tmp_path / 'a.zip', tmp_path / 'actual', max_iters=3)
    expected, actual = (load_final_checkpoint(tmp_path / name) for name in ('expected', 'actual'))
    assert not find_mismatched_keys(expected['state_dict'], actual['state_dict'])


@pytest.mark.parametrize('max_buffered_bytes', [0, 2**20])
@pytest.mark.parametrize('cause', ['empty', 'truncated', 'cannot identify', 'more than'])
def test_member_errors_equal_file_errors(cause, max_buffered_bytes, photos, tmp_path, monkeypatch):
    monkeypatch.setattr('mmgdpp.datasets.storage._MAX_BUFFERED_BYTES', max_buffered_bytes)
    directory = shutil.copytree(photos / 'cats', tmp_path / 'data')
    png = (directory / '03.png').read_bytes()
    header = b'IHDR' + struct.pack('>2I', 10**5, 10**5) + png[24:29]
    oversized = png[:12] + header + struct.pack('>I', zlib.crc32(header)) + png[33:]
    contents = {'empty': b'', 'truncated': png[:200], 'cannot identify': b'text'}
    (directory / '03.png').write_bytes(contents.get(cause, oversized))
    messages = set()
    for root in (directory, write_archive(directory, tmp_path / 'a.zip')):
        with pytest.raises(InputError, match=rf'03\.png.*{cause}') as raised:
            ImageFolder(root).full_init()
        messages.add(str(raised.value).replace(str(root), ''))
    assert len(messages) == 1


def test_corrupt_archive_is_named(photos, tmp_path):
    path = write_archive(photos, tmp_path / 'a.zip', compression=zipfile.ZIP_STORED)
    content, png = path.read_bytes(), (photos / 'cats/00.png').read_bytes()
    path.write_bytes(content.replace(png, png[::-1]))
    with pytest.raises(InputError, match=r'a\.zip/cats/00\.png: .*CRC'):
        ImageFolder(path).read(np.arange(1))
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r'a\.zip is a file, but not a readable zip'):
        ImageFolder(path)


def test_utf8_names_without_the_flag_are_decoded(tmp_path):
    path = tmp_path / 'a.zip'
    with zipfile.ZipFile(path, 'w') as archive:
        archive.writestr('XXX/0.png', b'')
        archive.writestr('dog\\0.png', b'')
    path.write_bytes(path.read_bytes().replace(b'XXX', '猫'.encode()))
    assert ImageFolder(path).classes == ['dog', '猫']


@pytest.mark.parametrize('prefix', ['./', '/', '../photos/', 'C:\\photos\\', 'photos//'])
def test_member_paths_are_normalized(prefix, photos, tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w') as archive:
        for name in ImageFolder(photos).names:
            archive.writestr(prefix + name, (photos / name).read_bytes())
    assert compute_fingerprint(ImageFolder(tmp_path / 'a.zip')) == compute_fingerprint(
        ImageFolder(photos)
    )


def test_archive_with_prepended_bytes_is_read(photos, tmp_path):
    path = write_archive(photos, tmp_path / 'a.zip')
    path.write_bytes(b'#!/bin/sh\n' + path.read_bytes())
    indices = np.arange(48)
    assert torch.equal(ImageFolder(path, 8).read(indices), ImageFolder(photos, 8).read(indices))


def test_encrypted_member_is_named(photos, tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.zip', 'w') as archive:
        archive.write(photos / 'cats/00.png', '00.png')
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(InputError, match=r'00\.png.*it is encrypted'):
        ImageFolder(tmp_path / 'a.zip').full_init()
