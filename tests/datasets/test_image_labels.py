import json

import pytest
from sample_data import touch_files

from mmgdpp.datasets import ImageFolder
from mmgdpp.errors import InputError

SPLITS = ['test/cat/0.png', 'test/dog/0.png', 'train/cat/0.png', 'train/dog/a/0.png']


@pytest.mark.parametrize(
    ('names', 'classes', 'labels'),
    [
        (SPLITS, ['cat', 'dog'], [0, 1, 0, 1]),
        ([f'pets/{name}' for name in SPLITS], ['cat', 'dog'], [0, 1, 0, 1]),
        (['pets/cat/0.png', 'pets/dog/0.png'], ['cat', 'dog'], [0, 1]),
        (['car/a/0.png', 'train/a/0.png'], ['car', 'train'], [0, 1]),
    ],
)
def test_classes_come_from_directories(names, classes, labels, tmp_path):
    dataset = ImageFolder(touch_files(tmp_path, names))
    assert dataset.get_class_names() == classes and dataset.labels.tolist() == labels


@pytest.mark.parametrize(
    ('names', 'message'),
    [
        (['cat/0.png', 'dog/0.png', 'cover.jpg'], r'cover\.jpg is outside.*1 of 3'),
        ([*SPLITS[2:], 'test/0.png'], r'test/0\.png is outside.*`data` to \S*train\.'),
        (['train/0.png', 'val/0.png'], 'fewer than two classes'),
        (['0.png', '1.png'], 'fewer than two classes'),
        (['cat/0.png'], 'fewer than two classes'),
    ],
)
def test_missing_classes_are_an_error_only_when_requested(names, message, tmp_path):
    dataset = ImageFolder(touch_files(tmp_path, names))
    assert len(dataset) == len(names)
    with pytest.raises(InputError, match=message):
        dataset.get_class_names()


def test_stylegan_metadata_replaces_directory_classes(tmp_path):
    names = ['00000/a.png', '00000/b.png', '00001/c.png']
    metadata = touch_files(tmp_path, names) / 'dataset.json'
    labels = [[names[2], 2], [names[0], 10], [names[1], 2]]
    metadata.write_text(json.dumps({'labels': labels}), encoding='utf-8-sig')
    dataset = ImageFolder(tmp_path)
    assert dataset.get_class_names() == ['2', '10'] and dataset.labels.tolist() == [1, 0, 0]
    for incomplete, name in ((None, 'a'), (labels[:2], 'b')):
        metadata.write_text(json.dumps({'labels': incomplete}))
        assert ImageFolder(tmp_path).labels is None
        with pytest.raises(InputError, match=f'no integer label for 00000/{name}'):
            ImageFolder(tmp_path).get_class_names()
    metadata.write_text('{"labels": [')
    with pytest.raises(InputError, match=r'Cannot read .*dataset\.json'):
        ImageFolder(tmp_path)
