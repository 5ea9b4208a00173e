"""The properties of a directory or archive of images that do not depend on the output size."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from mmgdpp.datasets import bit_depth
from mmgdpp.datasets.bit_depth import ValueRange, ValueType
from mmgdpp.datasets.directory_labels import find_split_directories
from mmgdpp.datasets.image_io import open_image, report_decoding_errors
from mmgdpp.datasets.image_labels import find_labels
from mmgdpp.datasets.image_listing import find_images, format_skipped
from mmgdpp.datasets.storage import open_storage
from mmgdpp.errors import InputError
from mmgdpp.utils.log import log_message

_MAX_MEASURED_IMAGES = 1024
_MAX_MEASURED_VALUES = 2**29


class ImageCollection:
    """The file names, labels and bit depth of the images under ``root``.

    Args:
        root: A directory or a zip archive.
        ignore_suffixes: Lowercase suffixes of files to skip.
    """

    def __init__(self, root: Path, ignore_suffixes: Collection[str] = ()) -> None:
        self.storage = open_storage(root)
        self.names, self._skipped = find_images(self.storage, ignore_suffixes)
        self.labels = find_labels(self.storage, self.names)
        self._is_logged = False

    @cached_property
    def checksums(self) -> np.ndarray:
        """The checksum of each image file."""
        return self.storage.compute_checksums(self.names)

    @contextmanager
    def open_file(self, index: int) -> Iterator[IO[bytes]]:
        """Open an image file. An error in the block becomes an ``InputError`` that names it."""
        name = self.names[index]
        with (
            report_decoding_errors(self.storage.get_path(name)),
            self.storage.open_file(name) as file,
        ):
            yield file

    def log_summary(self) -> None:
        """Log the image count and the skipped files, on the first call only."""
        if self._is_logged:
            return
        self._is_logged = True
        root, skipped = self.storage.root, format_skipped(self._skipped)
        log_message(f'Found {len(self.names):,} images in {root}. Skipped: {skipped}.')
        if splits := find_split_directories(self.names):
            log_message(
                f'{root} contains the splits {", ".join(splits)}, and all of them are read. To '
                f'hold out the others, use only its {splits[0]} directory.',
                logging.WARNING,
            )

    @cached_property
    def has_deep_images(self) -> bool:
        """Whether a fixed random subset has an image with more than 8 bits per channel."""
        indices = np.random.default_rng(0).permutation(len(self.names))[:_MAX_MEASURED_IMAGES]
        return any(self._read_deep_pixels(index) is not None for index in indices)

    @cached_property
    def value_ranges(self) -> dict[ValueType, ValueRange]:
        """The ranges of the images with more than 8 bits per channel.

        They are measured on a fixed random subset, when the first such image is decoded.
        """
        extents: dict[ValueType, list[ValueRange]] = defaultdict(list)
        image_count = value_count = 0
        for index in np.random.default_rng(0).permutation(len(self.names)):
            if (pixels := self._read_deep_pixels(index)) is not None:
                extents[bit_depth.get_value_type(pixels)].append(bit_depth.measure_extent(pixels))
                image_count, value_count = image_count + 1, value_count + pixels.size
                if image_count >= _MAX_MEASURED_IMAGES or value_count >= _MAX_MEASURED_VALUES:
                    break
        ranges = {key: bit_depth.infer_value_range(extents[key], key) for key in extents}
        for value_type, value_range in ranges.items():
            log_message(
                f'In {self.storage.root}, {value_type} images with more than 8 bits are scaled '
                f'from {value_range}, inferred from {len(extents[value_type]):,} images. '
                'Set value_range in the dataset config to override it.',
            )
        return ranges

    def _read_deep_pixels(self, index: int) -> np.ndarray | None:
        # A corrupt file is reported when training reaches it.
        with suppress(InputError), self.open_file(index) as file:
            return bit_depth.read_deep_pixels(open_image(file), file)
        return None
