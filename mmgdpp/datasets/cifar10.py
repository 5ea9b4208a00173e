"""CIFAR-10 in its published layout."""

from collections.abc import Sequence

import torch
from torchvision.datasets import CIFAR10

from mmgdpp.datasets.torchvision_dataset import TorchvisionDataset


class CIFAR10Images(TorchvisionDataset):
    """CIFAR-10, verified against its published hashes.

    Args:
        data_root: The directory that contains ``cifar-10-batches-py``.
        train: Whether to read the training split or the test split.
        shares: The fraction of each class to keep.
    """

    layout = 'cifar-10-batches-py/*'

    def __init__(
        self,
        data_root: str | None = None,
        train: bool = True,
        shares: Sequence[float] | None = None,
    ) -> None:
        cifar = self._load_source(lambda root: CIFAR10(root, train), data_root)
        images = torch.from_numpy(cifar.data).permute(0, 3, 1, 2).contiguous()
        super().__init__(images, torch.tensor(cifar.targets), cifar.classes, shares)
