"""The images in a directory or a zip archive."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from statistics import median_low

import numpy as np

from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.bit_depth import ValueRange
from mmgdpp.evaluation.prefetch import map_index_batches, split_indices
from mmgdpp.evaluation.sources.base import SampleSource
from mmgdpp.utils.log import log_message

_MAX_NATIVE_SIDE = 1024  # Published protocols score files up to this size unchanged.
_REDUCED_SIDE = 512  # That of larger files. A JPEG decoder then skips most of its work.
_IMAGE_CACHE_GB = 0.25
_HEADERS_PER_BATCH = 1024
_VECTOR_SUFFIXES = ('.eps', '.svg')  # Logos and plots, which are never samples.


class ImageSource(SampleSource):
    """An ``ImageFolder`` whose size and value range are chosen after its files are listed.

    Args:
        path: The directory or archive.
        ignore_suffixes: As for ``ImageFolder``.
    """

    def __init__(self, path: Path, ignore_suffixes: Sequence[str] = ()) -> None:
        self.root = path
        suffixes = [*ignore_suffixes, *_VECTOR_SUFFIXES]
        self._open_folder = partial(ImageFolder, path, ignore_suffixes=suffixes)
        self._listing = self._open_folder(cache_gb=0)
        self.value_type = self._listing.find_value_range()[0]

    @cached_property
    def dataset(self) -> ImageFolder:
        limits = self.value_range
        value_range = None if limits is None or limits.inferred else (limits.low, limits.high)
        return self._open_folder(self.shape[1:], self.shape[0], _IMAGE_CACHE_GB, value_range)

    def infer_shape(self) -> tuple[int, ...]:
        """Return the RGB shape that most files have, or else the median shorter side squared."""
        batches = split_indices(np.arange(len(self._listing)), _HEADERS_PER_BATCH)
        sizes = Counter(chain(*map_index_batches(partial(_read_sizes, self._listing), batches)))
        (width, height), count = sizes.most_common(1)[0]
        if 2 * count <= sizes.total():
            width = height = median_low(map(min, sizes.elements()))
        side = min(width, height)
        scale = _REDUCED_SIDE / side if side > _MAX_NATIVE_SIDE else 1
        height, width = round(scale * height), round(scale * width)
        if len(sizes) > 1:
            log_message(
                f'The images in {self.root} have {len(sizes):,} different sizes. All are compared '
                f'at {height}x{width} pixels.'
            )
        return 3, height, width

    def infer_value_range(self) -> ValueRange:
        value_range = self._listing.find_value_range()[1]
        assert value_range is not None
        return value_range


def _read_sizes(dataset: ImageFolder, indices: np.ndarray) -> list[tuple[int, int]]:
    return list(map(dataset.read_source_size, indices.tolist()))
