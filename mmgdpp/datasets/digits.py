"""scikit-learn's handwritten digits."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F

from mmgdpp.datasets.array_dataset import ArrayDataset


class Digits(ArrayDataset):
    """The 1,797 8x8 digits of Alpaydin and Kaynak, upsampled and padded.

    Args:
        size: The image side in pixels, including a margin of ``size // 8`` on each side.
        shares: The fraction of each class to keep.
    """

    has_photographs = False

    def __init__(self, size: int = 32, shares: Sequence[float] | None = None) -> None:
        from sklearn.datasets import load_digits

        digits = load_digits()
        images = torch.from_numpy(digits.images)[:, None].byte()
        super().__init__(images, torch.from_numpy(digits.target), tuple('0123456789'), shares)
        margin = size // 8
        images = F.interpolate(self.images.double() * (255 / 16), size - 2 * margin, mode='bicubic')
        self.images = F.pad(images.round().clamp(0, 255).byte(), [margin] * 4)
