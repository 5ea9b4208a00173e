"""Datasets and batched loading.

This package imports without MMagic, MMCV and MMEngine, so that ``mmgdpp eval`` does not need them.
Only ``registration`` and ``roots`` require them.
"""

from .base import Batch, BatchDataset, fetch_batch
from .celeba import CelebAImages
from .cifar10 import CIFAR10Images
from .digits import Digits
from .fingerprint import compare_fingerprint, compute_content_digest, compute_fingerprint
from .gaussian_mixture import GaussianMixture
from .image_folder import ImageFolder
from .lsun import LSUNImages
from .mnist import MNISTImages
from .sharing import share_dataset_resources
from .stacked_mnist import StackedMNIST

__all__ = [
    'Batch',
    'BatchDataset',
    'CIFAR10Images',
    'CelebAImages',
    'Digits',
    'GaussianMixture',
    'ImageFolder',
    'LSUNImages',
    'MNISTImages',
    'StackedMNIST',
    'compare_fingerprint',
    'compute_content_digest',
    'compute_fingerprint',
    'fetch_batch',
    'share_dataset_resources',
]
