"""Datasets registered in MMagic's ``DATASETS``, and batched loading."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

from .base import Batch, BatchDataset, fetch_batch
from .celeba import CelebAImages
from .cifar10 import CIFAR10Images
from .digits import Digits
from .fingerprint import compare_fingerprint, compute_fingerprint
from .gaussian_mixture import GaussianMixture
from .image_folder import ImageFolder
from .lsun import LSUNImages
from .mnist import MNISTImages
from .roots import get_dataset_roots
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
    'compute_fingerprint',
    'fetch_batch',
    'get_dataset_roots',
    'share_dataset_resources',
]
