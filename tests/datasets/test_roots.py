import pytest

from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.roots import get_dataset_roots


@pytest.mark.parametrize(
    ('cfg', 'expected'),
    [
        ({'type': 'ImageFolder'}, ['']),
        ({'type': ImageFolder}, ['']),
        ({'type': 'MNISTImages'}, ['MNIST/raw']),
        ({'type': 'mmagic.StackedMNIST'}, ['MNIST/raw']),
        ({'type': 'CIFAR10Images'}, ['cifar-10-batches-py']),
        ({'type': 'CelebAImages'}, ['celeba/img_align_celeba']),
        ({'type': 'LSUNImages', 'scenes': ['a', 'b']}, ['a_train_lmdb', 'b_train_lmdb']),
        ({'type': 'BasicImageDataset', 'data_prefix': {'gt': ''}}, ['']),
        ({'type': 'ImageNet', 'data_prefix': 'train'}, ['train']),
        ({'type': 'ImageFolder', 'data_root': None}, []),
    ],
)
def test_roots_match_dataset_layout(cfg, expected, published):
    cfg = {'data_root': str(published), **cfg}
    expected = [published / name for name in expected]
    assert get_dataset_roots(cfg) == expected
    wrapped = {'type': 'ConcatDataset', 'datasets': [{'type': 'RepeatDataset', 'dataset': cfg}] * 2}
    assert get_dataset_roots(wrapped) == expected * 2


def test_grow_scale_dataset_has_one_root_per_scale(tmp_path):
    roots = {'64': tmp_path / 'small', '128': tmp_path / 'large'}
    cfg = {'type': 'GrowScaleImgDataset', 'data_roots': roots}
    assert get_dataset_roots(cfg) == list(roots.values())
