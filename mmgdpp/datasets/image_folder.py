"""A dataset of the images in a directory or a zip archive."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from numbers import Real
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import get_worker_info
from tqdm import tqdm

from mmgdpp.core.constraints import NonNegativeFloat
from mmgdpp.core.distributed import get_rank
from mmgdpp.datasets.base import BatchDataset, require_data_root, select_real_indices
from mmgdpp.datasets.bit_depth import ValueRange, ValueType
from mmgdpp.datasets.image_cache import ImageCache
from mmgdpp.datasets.image_collection import ImageCollection
from mmgdpp.datasets.image_io import FixedCrop, decode_image, read_image_size
from mmgdpp.datasets.resizing_summary import describe_resizing
from mmgdpp.datasets.sharing import get_shared_resource
from mmgdpp.errors import InputError

_CHECKED_FILES = 4096
_CHECKED_BYTES = 64 * 2**20
_DESCRIBED_FILES = 500
_FINGERPRINT_BYTES = 4 * 2**20
_value_range_lock = Lock()


class ImageFolder(BatchDataset):
    """Every image in a directory or a zip archive, center-cropped and resized.

    The classes come from StyleGAN's ``dataset.json`` if there is one, and otherwise from the
    subdirectories.

    Args:
        data_root: The directory or archive.
        size: The side of a square, or ``(height, width)``, in pixels.
        channels: 3 for RGB, 1 for grayscale.
        cache_gb: The limit on decoded images in memory, in GiB.
        value_range: The values ``(black, white)`` of images with more than 8 bits per channel.
            By default it is inferred from the dataset.
        ignore_suffixes: Suffixes of files to skip, such as ``['.cr2']``. An image in an
            unsupported format is otherwise an error.

    Raises:
        InputError: An option is invalid, or ``data_root`` has no images or unsupported ones.
    """

    root: Path
    _crop: FixedCrop | None = None

    def __init__(
        self,
        data_root: str | Path | None = None,
        size: int | Sequence[int] = 64,
        channels: int = 3,
        cache_gb: NonNegativeFloat = 2,
        value_range: Sequence[float] | None = None,
        ignore_suffixes: Sequence[str] = (),
    ) -> None:
        if channels not in (1, 3):
            raise InputError(f'channels must be 1 (grayscale) or 3 (RGB), got {channels!r}.')
        if not isinstance(cache_gb, int | float) or not 0 <= cache_gb < math.inf:
            raise InputError(f'cache_gb must be finite and >= 0, got {cache_gb!r}.')
        self.size, self.channels = _parse_size(size), channels
        self._thread_count = torch.get_num_threads()
        self._value_range = _parse_value_range(value_range)
        self.root = require_data_root(data_root, 'a directory or a zip archive of images')
        suffixes = _parse_suffixes(ignore_suffixes)
        key = (self.root.resolve(), suffixes)
        self._collection = get_shared_resource(key, partial(ImageCollection, self.root, suffixes))
        self.names = self._collection.names
        self.classes, self.labels = self._collection.labels.classes, self._collection.labels.labels
        cache_arguments = (len(self), (channels, *self.size), int(cache_gb * 2**30))
        self._cache = get_shared_resource(
            (key, cache_arguments, self._value_range, self._crop),
            partial(ImageCache, *cache_arguments),
        )

    def __len__(self) -> int:
        return len(self.names)

    def get_class_names(self) -> list[str]:
        if problem := self._collection.labels.problem:
            raise InputError(f'A conditional model needs a class for each image. {problem}')
        return super().get_class_names()

    def get_sample_name(self, index: int) -> str:
        return self.names[index]

    def read_source_bytes(self, index: int) -> bytes:
        with self._collection.open_file(index) as file:
            return file.read(_FINGERPRINT_BYTES)

    def compute_checksums(self) -> np.ndarray:
        return self._collection.checksums

    def read_source_size(self, index: int) -> tuple[int, int]:
        """Return the displayed width and height of an image, reading only its header."""
        with self._collection.open_file(index) as file:
            return read_image_size(file)

    def describe(self) -> list[str]:
        source_sizes = []
        for index in select_real_indices(self, _DESCRIBED_FILES):
            with suppress(InputError):  # Training reports a corrupt file when it reaches it.
                source_sizes.append(self._crop.size if self._crop else self.read_source_size(index))
        lines = (
            [describe_resizing(source_sizes, self.size[::-1], len(self))] if source_sizes else []
        )
        if copy_count := len(self) - len(np.unique(self.compute_checksums())):
            lines.append(f'{copy_count:,} of {len(self):,} files are exact copies of another.')
        return lines

    def find_value_range(self) -> tuple[ValueType, ValueRange] | tuple[None, None]:
        """Return the type and the range of the images with more than 8 bits, if there are any."""
        if not self._collection.has_deep_images:
            return None, None
        value_type = min(self._collection.value_ranges)
        return value_type, self._value_range or self._collection.value_ranges[value_type]

    def full_init(self) -> None:
        """Decode the first files into the cache, so that a corrupt one fails before training."""
        self._collection.log_summary()
        file_count = byte_count = 0
        for name in self.names[: min(_CHECKED_FILES, self._cache.capacity)]:
            if byte_count >= _CHECKED_BYTES:
                break
            file_count += 1
            with suppress(OSError):
                byte_count += self._collection.storage.get_file_size(name)
        indices = np.flatnonzero(~self._cache.contains(np.arange(file_count)))
        disable = True if get_rank() or not len(indices) else None
        with tqdm(desc='Decoding', total=len(indices), leave=False, disable=disable) as progress:
            self._decode_images(indices, lambda position, image: progress.update())

    def read(self, indices: np.ndarray) -> Tensor:
        self._collection.log_summary()
        indices = np.where(indices < 0, indices + len(self), indices)
        # Test before copying: another worker may fill the cache in between.
        uncached_rows = np.flatnonzero(~self._cache.contains(indices))
        images = self._cache.get_images(indices)

        def set_row(position: int, image: np.ndarray) -> None:
            images[uncached_rows[position]] = image

        if len(uncached_rows):
            self._decode_images(indices[uncached_rows], set_row)
        return torch.from_numpy(images)

    def _decode_images(
        self, indices: np.ndarray, callback: Callable[[int, np.ndarray], object]
    ) -> None:
        """Decode and cache images in threads, passing each to ``callback`` without keeping it."""

        def decode(position: int, index: int) -> None:
            with self._collection.open_file(index) as file:
                image = decode_image(
                    file, self.size, self.channels, self._get_value_range, self._crop
                )
            self._cache.store_image(index, image)
            callback(position, image)

        # torch limits each worker to one thread, so workers divide the main process's threads.
        worker_count = worker.num_workers if (worker := get_worker_info()) else 1
        with ThreadPoolExecutor(max(1, self._thread_count // worker_count)) as pool:
            list(pool.map(decode, range(len(indices)), indices))

    def _get_value_range(self, value_type: ValueType) -> ValueRange | None:
        with _value_range_lock:
            return self._value_range or self._collection.value_ranges.get(value_type)


def _parse_size(size: int | Sequence[int]) -> tuple[int, int]:
    match (size, size) if isinstance(size, int) else size:
        case [int(height), int(width)] if min(height, width) > 0:
            return height, width
    raise InputError(f'size must be a positive integer or (height, width), got {size!r}.')


def _parse_value_range(value_range: Sequence[float] | None) -> ValueRange | None:
    match value_range:
        case None:
            return None
        case [Real(), Real()] if 0 < value_range[1] - value_range[0] < math.inf:
            return ValueRange(value_range[0], value_range[1])
    raise InputError(f'value_range must be (low, high) with low < high, got {value_range!r}.')


def _parse_suffixes(suffixes: Sequence[str]) -> frozenset[str]:
    suffixes = [suffixes] if isinstance(suffixes, str) else suffixes
    if not isinstance(suffixes, Sequence):
        raise InputError(f"ignore_suffixes must be a list such as ['.cr2'], got {suffixes!r}.")
    # The empty string stands for files without a suffix.
    return frozenset(f'.{str(suffix).lower().lstrip(".")}'.rstrip('.') for suffix in suffixes)
