"""Find generated images that are near copies of training images.

The search uses 16x16 pixels, not pretrained features: they are cheap enough to compute for a
whole training set, and change less under noise, blur and JPEG compression.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.base import AnyDataset, get_labels, select_real_indices
from mmgdpp.evaluation.class_measures import MIN_CLASS_SAMPLES, group_rows
from mmgdpp.evaluation.functional import downsample_images, find_nearest_neighbors
from mmgdpp.evaluation.prefetch import iter_sample_batches, split_indices
from mmgdpp.utils.device import get_device

MAX_TRAINING_IMAGES = 50_000
MAX_QUERIES = 2000
# A near copy is at most this fraction as far from its nearest image as from its k-th nearest.
# k is 3 to 10: above 2 to tolerate duplicates, and at most 2% of the images to stay in a class.
_MAX_DISTANCE_RATIO = 1 / 3
_MAX_IDENTICAL_RMS_DIFFERENCE = 0.25 / 255
_READ_SIZE = 64


def iter_image_batches(dataset: AnyDataset, indices: np.ndarray) -> Iterator[Tensor]:
    """Yield the images at ``indices``, downsampled for ``TrainingImageIndex.search``."""
    return iter_sample_batches(dataset, split_indices(indices, _READ_SIZE), _downsample_pixels)


def _downsample_pixels(images: Tensor) -> Tensor:
    return 255 * downsample_images(images)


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
    def is_near_copy(self) -> Tensor:
        """Whether each image is a near copy, ``[N]``."""
        return self.distance_ratios <= _MAX_DISTANCE_RATIO

    @property
    def near_copy_fraction(self) -> float:
        """The fraction of the images that are near copies."""
        return float(self.is_near_copy.float().mean())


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
        self._dataset, self._indices = dataset, select_real_indices(dataset, MAX_TRAINING_IMAGES)
        batches = iter_image_batches(dataset, self._indices)
        self._images = torch.cat([downsample_images(images) for images in batches])
        rows = torch.arange(len(self._images))[:query_count]
        self.real_near_copy_fraction = self._search_rows(rows).near_copy_fraction

    @cached_property
    def real_class_fractions(self) -> dict[int, float]:
        """``real_near_copy_fraction`` of each class of a labeled dataset, by class index."""
        labels = get_labels(self._dataset)
        if labels is None or not (groups := group_rows(torch.from_numpy(labels[self._indices]))):
            return {}
        count = max(MIN_CLASS_SAMPLES, MAX_QUERIES // len(groups))
        queries = {index: rows[:count] for index, rows in groups}
        is_copy = self._search_rows(torch.cat([*queries.values()])).is_near_copy
        means = (float(x.float().mean()) for x in is_copy.split([*map(len, queries.values())]))
        return dict(zip(queries, means, strict=True))

    def search(self, batches: Iterable[Tensor]) -> NearestImages:
        """Find the nearest training image of each one in batches ``[B, C, H, W]`` in [0, 255]."""
        return self._find_nearest(torch.cat([downsample_images(images) for images in batches]))

    def summarize(self, nearest: NearestImages) -> dict[str, float]:
        """Return ``near_copies`` for a search result, and its reference ``near_copies_real``."""
        return {
            'near_copies': nearest.near_copy_fraction,
            'near_copies_real': self.real_near_copy_fraction,
        }

    def _search_rows(self, rows: Tensor) -> NearestImages:
        return self._find_nearest(self._images[rows], rows)

    def _find_nearest(self, images: Tensor, excluded_rows: Tensor | None = None) -> NearestImages:
        queries = torch.cat([images, images.flip(3)]).flatten(1).to(get_device())
        features = self._images.flatten(1).to(get_device())
        k = min(10, max(3, len(features) // 50))
        distances, rows = find_nearest_neighbors(queries, features, k + (excluded_rows is not None))
        if excluded_rows is not None:
            is_self = rows == excluded_rows.repeat(2)[:, None]
            distances, order = distances.masked_fill(is_self, torch.inf).sort(1)
            distances, rows = distances[:, :-1], rows.gather(1, order)
        # Keep the orientation with the smaller nearest distance.
        orientations = distances[:, 0].view(2, -1).argmin(0)
        selected = orientations * len(images) + torch.arange(len(images))
        distances = distances[selected]
        is_identical = distances[:, 0] <= _MAX_IDENTICAL_RMS_DIFFERENCE * features.shape[1] ** 0.5
        ratios = (distances[:, 0] / distances[:, -1]).masked_fill(is_identical, 0)
        return NearestImages(self._indices[rows[selected, 0].numpy()], ratios)
