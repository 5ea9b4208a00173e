import pickle

import numpy as np
import pytest
import torch
from mmagic.models.data_preprocessors import DataPreprocessor
from mmagic.registry import DATASETS
from mmengine.dataset import pseudo_collate
from sample_data import build_mmagic_dataset

from mmgdpp import datasets
from mmgdpp.errors import InputError
from mmgdpp.models import BatchPreprocessor


@pytest.mark.parametrize('order', [None, 'RGB'])
def test_batch_preprocessing_matches_mmagic(order, photos):
    dataset, indices = datasets.ImageFolder(photos, 8), np.array([0, 20, 40])
    upstream, preprocessor = (
        cls(output_channel_order=order) for cls in (DataPreprocessor, BatchPreprocessor)
    )
    expected = upstream(pseudo_collate([dataset[i] for i in indices]), True)['data_samples']
    batch = datasets.fetch_batch(dataset, indices)
    for input_batch in (batch, pseudo_collate([dataset[i] for i in indices])):
        actual = preprocessor(input_batch, True)['data_samples']
        assert torch.equal(actual.gt_img, expected.gt_img)
        assert torch.equal(actual.gt_label.label, expected.gt_label.label)
    assert torch.equal(preprocessor.to_samples(actual.gt_img).round().byte(), batch.samples)


@pytest.mark.parametrize('order', ['bgr', 'rgb'])
def test_mmagic_dataset_is_fetched_as_rgb(order, photos):
    dataset = build_mmagic_dataset('BasicImageDataset', photos / 'cats', order)
    batch = datasets.fetch_batch(dataset, np.arange(4))
    assert len(batch) == 4
    assert batch.samples.float().mean((0, 2, 3)).argmax() == 0


@pytest.mark.parametrize('name', ['MNISTImages', 'StackedMNIST', 'CIFAR10Images', 'LSUNImages'])
def test_missing_dataset_error_names_the_expected_files(name, tmp_path):
    with pytest.raises(InputError, match=rf'{tmp_path}.*(ubyte|batches-py|data\.mdb).*`data`'):
        DATASETS.build({'type': name, 'data_root': str(tmp_path)})


@pytest.mark.parametrize('name', ['ImageFolder', 'CelebAImages', 'StackedMNIST', 'LSUNImages'])
def test_dataset_survives_pickling(name, photos, published):
    dataset = DATASETS.build(
        {'type': name, 'data_root': photos if name == 'ImageFolder' else published}
    )
    expected = dataset.read(np.arange(4))
    assert torch.equal(pickle.loads(pickle.dumps(dataset)).read(np.arange(4)), expected)
