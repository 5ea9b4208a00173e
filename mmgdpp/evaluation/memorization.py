"""Find generated images that are near copies of training images.

The search uses 16x16 pixels, not pretrained features: they are cheap enough to compute for a
whole training set, and change less under noise, blur and JPEG compression.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import AnyDataset, fetch_batch, select_real_indices
from mmgdpp.evaluation.functional import downsample_images, find_nearest_neighbors
from mmgdpp.utils.device import get_device

MAX_TRAINING_IMAGES = 50_000
MAX_QUERIES = 2000
# A near copy is at most this fraction as far from its nearest image as from its k-th nearest.
# k is 3 to 10: above 2 to tolerate duplicates, and at most 2% of the images to stay in a class.
_MAX_DISTANCE_RATIO = 1 / 3
_MAX_IDENTICAL_RMS_DIFFERENCE = 0.25 / 255
_READ_SIZE = 64


def iter_image_batches(dataset: AnyDataset, indices: np.ndarray) -> Iterator[Tensor]:
    """Yield the images at ``indices`` in batches small enough for high resolutions."""
    for start in range(0, len(indices), _READ_SIZE):
        yield fetch_batch(dataset, indices[start : start + _READ_SIZE]).samples


@dataclass(frozen=True)
class NearestImages:
    """The result of a search for N images.

    Attributes:
        indices: The dataset index of each image's nearest training image, of shape ``[N]``.
        distance_ratios: The distance to it over the distance to the k-th nearest, ``[N]``.
    """

    indices: np.ndarray
    distance_ratios: Tensor

    @property
    def near_copy_fraction(self) -> float:
        """The fraction of the images that are near copies."""
        return float((self.distance_ratios <= _MAX_DISTANCE_RATIO).float().mean())


class TrainingImageIndex:
    """A nearest-neighbor index of up to ``MAX_TRAINING_IMAGES`` images and their mirror images.

    Args:
        dataset: A dataset of at least two images.
        query_count: The number of training images used for ``real_near_copy_fraction``.

    Attributes:
        real_near_copy_fraction: The fraction of training images that are near copies of another
            training image, which is what a perfect generator scores.
    """

    def __init__(self, dataset: AnyDataset, query_count: int = MAX_QUERIES) -> None:
        self._indices = select_real_indices(dataset, MAX_TRAINING_IMAGES)
        batches = iter_image_batches(dataset, self._indices)
        self._images = torch.cat([downsample_images(images) for images in batches])
        held_out = self._find_nearest(self._images[:query_count], exclude_self=True)
        self.real_near_copy_fraction = held_out.near_copy_fraction

    def search(self, batches: Iterable[Tensor]) -> NearestImages:
        """Find the nearest training image of each image in uint8 batches ``[B, C, H, W]``."""
        return self._find_nearest(torch.cat([downsample_images(images) for images in batches]))

    def summarize(self, nearest: NearestImages) -> dict[str, float]:
        """Return ``near_copies`` for a search result, and its reference ``near_copies_real``."""
        return {
            'near_copies': nearest.near_copy_fraction,
            'near_copies_real': self.real_near_copy_fraction,
        }

    def _find_nearest(self, images: Tensor, exclude_self: bool = False) -> NearestImages:
        queries = torch.cat([images, images.flip(3)]).flatten(1).to(get_device())
        features = self._images.flatten(1).to(get_device())
        k = min(10, max(3, len(features) // 50))
        distances, rows = find_nearest_neighbors(queries, features, k + exclude_self)
        if exclude_self:
            is_self = rows == torch.arange(len(images)).repeat(2)[:, None]
            distances, order = distances.masked_fill(is_self, torch.inf).sort(1)
            distances, rows = distances[:, :-1], rows.gather(1, order)
        # Keep the orientation with the smaller nearest distance.
        orientations = distances[:, 0].view(2, -1).argmin(0)
        selected = orientations * len(images) + torch.arange(len(images))
        distances = distances[selected]
        is_identical = distances[:, 0] <= _MAX_IDENTICAL_RMS_DIFFERENCE * features.shape[1] ** 0.5
        ratios = (distances[:, 0] / distances[:, -1]).masked_fill(is_identical, 0)
        return NearestImages(self._indices[rows[selected, 0].numpy()], ratios)
