"""MNIST in its published layout."""

from collections.abc import Sequence

import torch.nn.functional as F
from torchvision.datasets import MNIST

from mmgdpp.datasets.torchvision_dataset import TorchvisionDataset


class MNISTImages(TorchvisionDataset):
    """MNIST, padded to 32x32 and then resized.

    Args:
        data_root: The directory that contains ``MNIST/raw``.
        train: Whether to read the training split or the test split.
        size: The image side in pixels.
        shares: The fraction of each class to keep.
    """

    has_photographs = False
    layout = 'MNIST/raw/*-ubyte'

    def __init__(
        self,
        data_root: str | None = None,
        train: bool = True,
        size: int = 32,
        shares: Sequence[float] | None = None,
    ) -> None:
        mnist = self._load_source(lambda root: MNIST(root, train), data_root)
        images = F.pad(mnist.data[:, None], (2, 2, 2, 2))
        super().__init__(images, mnist.targets, tuple('0123456789'), shares)
        if size != 32:
            self.images = F.interpolate(self.images, size, mode='bilinear', antialias=True)
