"""Register the datasets in MMagic's ``DATASETS``."""

import mmgdpp.compat  # noqa: F401  (must precede every MMagic import)

# isort: split
from mmagic.registry import DATASETS

from mmgdpp import datasets

for dataset_class in (
    datasets.CelebAImages,
    datasets.CIFAR10Images,
    datasets.Digits,
    datasets.GaussianMixture,
    datasets.ImageFolder,
    datasets.LSUNImages,
    datasets.MNISTImages,
    datasets.StackedMNIST,
):
    DATASETS.register_module(module=dataset_class)
