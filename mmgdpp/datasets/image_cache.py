"""An in-memory cache of decoded images."""

import math
import mmap
from functools import cached_property

import numpy as np
from torch.utils.data import get_worker_info

from mmgdpp.errors import InputError


class ImageCache:
    """Holds the decoded images with an index below ``capacity``.

    The memory is an anonymous shared mapping, whose pages are committed only when written.
    Forked workers share it. Spawned workers cannot, so they divide the capacity between them.

    Args:
        image_count: The number of images in the dataset.
        image_shape: ``(C, H, W)``.
        max_bytes: The limit on the cached pixel data.
    """

    def __init__(self, image_count: int, image_shape: tuple[int, ...], max_bytes: int) -> None:
        self._image_count, self._image_shape, self._max_bytes = image_count, image_shape, max_bytes
        self._buffers  # noqa: B018  (allocate before any worker is forked)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != '_buffers'}

    @cached_property
    def _buffers(self) -> tuple[np.ndarray, np.ndarray]:
        worker = get_worker_info()
        max_bytes = self._max_bytes // (worker.num_workers if worker else 1)
        image_bytes = math.prod(self._image_shape)
        capacity = max(1, min(self._image_count, max_bytes // image_bytes))
        try:
            images = np.frombuffer(mmap.mmap(-1, capacity * image_bytes), np.uint8)
        except OSError:
            raise InputError(
                f'Cannot reserve {capacity * image_bytes / 2**30:,.1f} GiB for decoded images. '
                'Lower cache_gb in the dataset config.'
            ) from None
        is_cached = np.frombuffer(mmap.mmap(-1, self._image_count), np.bool_)
        return images.reshape(capacity, *self._image_shape), is_cached

    @property
    def capacity(self) -> int:
        """The number of images that fit."""
        return len(self._buffers[0])

    def contains(self, indices: np.ndarray) -> np.ndarray:
        """Return a boolean mask of the ``indices`` that are cached."""
        return self._buffers[1][indices]

    def get_images(self, indices: np.ndarray) -> np.ndarray:
        """Return a copy ``[B, C, H, W]`` of the images; rows that are not cached are arbitrary."""
        return self._buffers[0].take(indices, axis=0, mode='clip')

    def store_image(self, index: int, image: np.ndarray) -> None:
        """Cache ``image`` if ``index`` is below the capacity."""
        images, is_cached = self._buffers
        if index < len(images):
            images[index] = image
            is_cached[index] = True
