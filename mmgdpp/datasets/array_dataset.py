"""The base class of labeled image datasets that are held in memory."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import BatchDataset
from mmgdpp.errors import InputError


class ArrayDataset(BatchDataset):
    """Labeled images in one tensor.

    Args:
        images: uint8 tensor ``[N, C, H, W]`` at the published resolution.
        labels: Class indices ``[N]``.
        classes: The name of each class index.
        shares: The fraction of each class to keep, to make classes rare or remove them.

    Attributes:
        images: The images that ``read`` returns. A subclass may replace them with resized ones.

    Raises:
        InputError: ``shares`` is not one fraction for each class.
    """

    labels: Tensor

    def __init__(
        self, images: Tensor, labels: Tensor, classes: Sequence[str], shares: Sequence[float] | None
    ) -> None:
        if shares is not None:
            if len(shares) != len(classes) or min(shares) < 0 or not 0 < max(shares) <= 1:
                raise InputError(f'shares must be {len(classes)} numbers in [0, 1], got {shares}.')
            keep = torch.zeros(len(labels), dtype=torch.bool)
            for label, fraction in enumerate(shares):
                indices = (labels == label).nonzero()[:, 0]
                keep[indices[: round(fraction * len(indices))]] = True
            images, labels = images[keep], labels[keep]
        self.images = self._source_images = images
        self.labels, self.classes = labels, classes

    def __len__(self) -> int:
        return len(self.images)

    def read(self, indices: np.ndarray) -> Tensor:
        return self.images[indices]

    def read_source_bytes(self, index: int) -> bytes:
        return self._source_images[index].numpy().tobytes()
