import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_data import touch_files

from mmgdpp.datasets import ImageFolder
from mmgdpp.errors import InputError

SHARDS = ['00000/a.png', '00000/b.png', '00001/c.png']


def list_images(*parents):
    return [f'{parent}{name}/0.png' for parent in parents for name in ('cat', 'dog')]


def open_directory_and_archive(root):
    return [ImageFolder(root), ImageFolder(shutil.make_archive(root, 'zip', root))]


def list_labels(dataset):
    return [dataset.get_class_names()[label] for label in dataset.labels]


@pytest.mark.parametrize(
    'parents',
    [
        [''],
        ['home/me/data/pets/'],
        ['test/', 'train/'],
        ['data/pets/test/', 'data/pets/train/', 'data/pets/extra/'],
        ['test_set/', 'training_set/'],
        ['test_set/test_set/', 'training_set/training_set/'],
        ['seg_test/', 'seg_train/'],
        ['TestImages/', 'TrainImages/'],
        ['testset/', 'trainset/'],
        ['train2017/', 'val2017/'],
        ['test/', 'validation/'],
        ['test/images/', 'train/images/'],
    ],
    ids=str,
)
def test_enclosing_and_split_directories_are_not_classes(parents, tmp_path):
    for dataset in open_directory_and_archive(touch_files(tmp_path / 'a', list_images(*parents))):
        assert list_labels(dataset) == ['cat', 'dog'] * len(parents)


@pytest.mark.parametrize(
    'classes',
    [
        ['car', 'train'],
        ['bullet train', 'cat', 'test tube'],
        ['train_station', 'train_track'],
        ['contest', 'trainer', 'valley'],
    ],
    ids=str,
)
def test_classes_that_resemble_splits_are_kept(classes, tmp_path):
    dataset = ImageFolder(touch_files(tmp_path, [f'{name}/a/0.png' for name in classes]))
    assert list_labels(dataset) == classes


@pytest.mark.parametrize(
    ('names', 'message'),
    [
        (['cat/0.png', 'dog/0.png', 'cover.jpg'], r'cover\.jpg is outside.*1 of 3'),
        ([*list_images('train/'), 'test/0.png'], r'test/0\.png is outside.*`data` to .*train\.'),
        (list_images('', 'pets/'), 'pets is not a class.*cat, dog again'),
        ([*list_images('train/'), 'test/unknown/0.png'], 'test has none of the class.*unknown'),
        ([*list_images('train/'), 'test/Cat/0.png', 'test/dog/0.png'], "'Cat' and 'cat'"),
        (['train/0.png', 'val/0.png'], 'fewer than two classes, only the splits train/, val/'),
        (['0.png', '1.png'], 'fewer than two classes'),
        (['cat/0.png'], 'fewer than two classes'),
    ],
)
def test_missing_classes_are_an_error_only_when_requested(names, message, tmp_path):
    for dataset in open_directory_and_archive(touch_files(tmp_path / 'a', names)):
        assert len(dataset) == len(names) and dataset.labels is None
        with pytest.raises(InputError, match=message):
            dataset.get_class_names()


@settings(max_examples=15)
@given(
    prefix=st.lists(st.sampled_from(['data/', 'train/', 'é 猫/']), max_size=3).map(''.join),
    separator=st.sampled_from(['/', '\\', '//']),
    format_label=st.sampled_from([int, float, str]),
    container=st.sampled_from([list, dict]),
    encoding=st.sampled_from(['utf-8', 'utf-8-sig', 'utf-16']),
)
def test_metadata_labels_do_not_depend_on_spelling_or_location(
    prefix, separator, format_label, container, encoding, tmp_path_factory
):
    root = tmp_path_factory.mktemp('labels') / 'a'
    names = [f'./{name}'.replace('/', separator) for name in SHARDS]
    labels = container(zip(names, map(format_label, [10, 2, 2]), strict=True))
    path = touch_files(root / prefix, SHARDS) / 'dataset.json'
    path.write_text(json.dumps({'labels': labels}), encoding)
    for dataset in open_directory_and_archive(root):
        assert dataset.classes == ['2', '10'] and dataset.labels.tolist() == [1, 0, 0]


def test_each_split_may_have_its_own_metadata(tmp_path):
    for split, labels in (('test', ['owl', 'cat', 'cat']), ('train', ['cat', 'owl', 'owl'])):
        path = touch_files(tmp_path / split, SHARDS) / 'dataset.json'
        path.write_text(json.dumps({'labels': list(zip(SHARDS, labels, strict=True))}))
    assert list_labels(ImageFolder(tmp_path)) == ['owl', 'cat', 'cat', 'cat', 'owl', 'owl']


@pytest.mark.parametrize(
    ('labels', 'message'),
    [
        (None, 'no label for 00000/a'),
        ([[SHARDS[0], 0]], 'no label for 00000/b'),
        ([[SHARDS[0], 0], [SHARDS[0], 1]], 'two labels for 00000/a'),
        ([[SHARDS[0], [0.5, 1]]], r'pairs.*got \["00000/a.png", \[0.5, 1\]\]'),
        ([[SHARDS[0], 0.5]], 'pairs'),
        (3, 'pairs'),
        ([[SHARDS[0], 'rose\0']], 'pairs'),
        (list(zip(SHARDS, ['rose', 'Rose.', 'iris'], strict=True)), "'Rose.' and 'rose'"),
    ],
)
def test_invalid_metadata_labels_are_named(labels, message, tmp_path):
    (touch_files(tmp_path, SHARDS) / 'dataset.json').write_text(json.dumps({'labels': labels}))
    with pytest.raises(InputError, match=message):
        ImageFolder(tmp_path).get_class_names()


def test_invalid_json_is_named(tmp_path):
    (touch_files(tmp_path, SHARDS) / 'dataset.json').write_text('{"labels": [')
    with pytest.raises(InputError, match=r'Cannot read .*dataset\.json'):
        ImageFolder(tmp_path)
