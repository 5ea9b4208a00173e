"""Stacked MNIST, the 1,000-mode benchmark of mode coverage."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmgdpp.core.constraints import PositiveInt
from mmgdpp.datasets.base import BatchDataset
from mmgdpp.datasets.mnist import MNISTImages


class StackedMNIST(BatchDataset):
    """Fixed random triples of MNIST digits as the red, green and blue channels.

    Args:
        data_root: The directory that contains ``MNIST/raw``.
        length: The number of triples. The GDPP paper uses 50,000.
        size: The image side in pixels.
    """

    has_photographs = False
    classes = tuple(f'{mode:03}' for mode in range(1000))

    def __init__(
        self, data_root: str | None = None, length: PositiveInt = 500_000, size: int = 32
    ) -> None:
        self.digits = MNISTImages(data_root, size=size)
        self.root = self.digits.root
        generator = torch.Generator().manual_seed(0)
        self._triples = torch.randint(len(self.digits), (length, 3), generator=generator)
        self.labels = self.digits.labels[self._triples] @ torch.tensor([100, 10, 1])

    @classmethod
    def get_roots(cls, cfg: Mapping[str, Any]) -> list[Path]:
        return MNISTImages.get_roots(cfg)

    def __len__(self) -> int:
        return len(self._triples)

    def read(self, indices: np.ndarray) -> Tensor:
        return self.digits.images[self._triples[indices], 0]

    def read_source_bytes(self, index: int) -> bytes:
        return b''.join(map(self.digits.read_source_bytes, self._triples[index].tolist()))

    def compute_checksums(self) -> np.ndarray:
        red, green, blue = self.digits.compute_checksums()[self._triples.numpy()].T
        return red ^ (green >> 1) ^ (blue >> 2)
