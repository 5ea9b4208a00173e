"""The interface of an input of ``mmgdpp eval``, and the conversion of raw arrays to samples."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from mmgdpp.datasets.base import BatchDataset, select_real_indices
from mmgdpp.datasets.bit_depth import ValueRange, ValueType, infer_value_range
from mmgdpp.datasets.color import convert_to_srgb
from mmgdpp.errors import InputError
from mmgdpp.evaluation.class_measures import match_labels
from mmgdpp.utils.seeding import CHUNK_SIZE

_SCAN_ELEMENTS = 2**24
_RANGE_TOLERANCE = 1e-3
_CHANNEL_COUNTS = (1, 3, 4)


class SampleSource(ABC):
    """Samples in any format. Assign ``shape`` and ``value_range`` before using ``dataset``.

    Attributes:
        root: The file or directory.
        shape: The shape to which samples are converted: ``(C, H, W)``, or ``(D,)`` for points.
        value_type: The type of the stored pixels; None for 8-bit images and for points.
        value_range: The stored values of black and white, if there is a ``value_type``.
    """

    root: Path
    shape: tuple[int, ...]
    value_type: ValueType | None = None
    value_range: ValueRange | None = None

    @property
    @abstractmethod
    def dataset(self) -> BatchDataset:
        """The converted samples."""

    @abstractmethod
    def infer_shape(self) -> tuple[int, ...]:
        """Return the shape that suits the stored samples."""

    @abstractmethod
    def infer_value_range(self) -> ValueRange:
        """Return the conventional range that contains the pixels, given a ``value_type``."""

    def select_indices(self, count: int | None, classes: Sequence[int] = ()) -> np.ndarray:
        """Return a fixed random subset of ``count`` indices, or all of them in order."""
        dataset = self.dataset
        indices = select_real_indices(dataset, count or len(dataset), classes)
        if len(indices) < 2:
            raise InputError(f'{self.root} has {len(indices)} sample; at least 2 are required.')
        return np.sort(indices) if len(indices) == len(dataset) else indices

    def match_labels(self, real_class_names: Sequence[str]) -> Tensor | None:
        """Return the real class index of each sample, as ``match_labels`` does."""
        labels, class_names = self.dataset.labels, self.dataset.classes
        return None if labels is None else match_labels(labels, class_names, real_class_names)


class ArraySource(SampleSource, BatchDataset):
    """Images ``[N, H, W]``, ``[N, H, W, C]`` or ``[N, C, H, W]``, or points ``[N, D]``.

    Images have 1, 3 or 4 channels, and are converted as ``ImageFolder`` converts files.

    Args:
        path: The file that the samples come from.
        shape: The shape of the whole array.
        dtype: Its data type.

    Raises:
        InputError: If the array has another shape or a non-numeric type.
    """

    root: Path

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.root = path
        self._is_channels_first = len(shape) == 4 and (
            shape[3] not in _CHANNEL_COUNTS or (shape[3] == 4 and shape[1] in (1, 3))
        )
        stored_shape = self._move_channels_last(np.broadcast_to(0, shape)).shape[1:]
        # [H, W, 3] is one RGB image, not H gray ones.
        self._has_images = (
            len(stored_shape) == 3 and stored_shape[2] in _CHANNEL_COUNTS and stored_shape[1] > 3
        )
        if dtype.kind not in 'biuf' or 0 in shape or not (self._has_images or len(shape) == 2):
            raise InputError(
                f'{path} has shape {list(shape)} and dtype {dtype}. Save images as [N, H, W, C] or '
                '[N, C, H, W] with 1, 3 or 4 channels, or points as [N, D].'
            )
        self._length, self._stored_shape = shape[0], stored_shape
        self.shape = self.infer_shape()
        if self._has_images and dtype != np.uint8:
            self.value_type = 'float' if dtype.kind == 'f' else 'integer'

    def __len__(self) -> int:
        return self._length

    @property
    def dataset(self) -> BatchDataset:
        return self

    @abstractmethod
    def read_raw(self, indices: np.ndarray) -> np.ndarray:
        """Return the rows of the array at ``indices``, unconverted."""

    def infer_shape(self) -> tuple[int, ...]:
        if not self._has_images:
            return self._stored_shape
        height, width, channels = self._stored_shape
        return min(3, channels), height, width

    def infer_value_range(self) -> ValueRange:
        chunks = map(self._read_finite, self._list_scan_batches())
        extremes = np.array([(x[..., :3].min(), x[..., :3].max()) for x in chunks], np.float64)
        minimum, maximum = extremes.min(), extremes.max()
        if self.value_type == 'integer' and minimum >= 0 and 1 < maximum < 2**16:
            return infer_value_range([ValueRange(minimum, maximum)], 'integer')
        # Slightly outside [0, 1] is an unclamped output, which [-1, 1] or [0, 255] would distort.
        for low, high, is_plausible in (0, 1, True), (-1, 1, minimum < -0.5), (0, 255, maximum > 8):
            if is_plausible and max(low - minimum, maximum - high) <= _RANGE_TOLERANCE:
                return ValueRange(low, high, inferred=True)
        raise InputError(
            f'{self.root} has values from {minimum:.3g} to {maximum:.3g}, so its pixel range is '
            'unclear. Set `value_range` to the values of black and white.'
        )

    def read(self, indices: np.ndarray) -> Tensor:
        samples = self._read_finite(indices)
        if not self._has_images:
            return torch.from_numpy(samples.astype(np.float32))
        if self.value_range:
            samples = _scale_to_uint8(samples, self.value_range)
        if samples.shape[1:] != (*self.shape[1:], self.shape[0]):
            samples = np.stack([_convert_image(pixels, *self.shape) for pixels in samples])
        return torch.from_numpy(samples).permute(0, 3, 1, 2).contiguous()

    def _list_scan_batches(self) -> list[np.ndarray]:
        """Split all indices into batches of bounded memory."""
        batch_count = math.ceil(len(self) * math.prod(self._stored_shape) / _SCAN_ELEMENTS)
        return np.array_split(np.arange(len(self)), min(len(self), batch_count))

    def _read_finite(self, indices: np.ndarray) -> np.ndarray:
        samples = self._move_channels_last(self.read_raw(indices))
        if samples.dtype.kind == 'f' and not np.isfinite(samples).all():
            raise InputError(f'{self.root} has NaN or infinite values.')
        return samples

    def _move_channels_last(self, array: np.ndarray) -> np.ndarray:
        if self._is_channels_first:
            return array.transpose(0, 2, 3, 1)
        return array[..., None] if array.ndim == 3 else array


class GeneratorSource(ArraySource):
    """Samples that a generator draws on demand. Sample ``i`` depends only on the seed and ``i``.

    Attributes:
        generated_classes: The indices of the classes that it generates, if it names them.
    """

    generated_classes: Sequence[int] = ()
    _latest_chunk: tuple[int, np.ndarray] | None = None

    @abstractmethod
    def draw_chunk(self, chunk_index: int) -> np.ndarray:
        """Return the ``CHUNK_SIZE`` samples of a chunk, or at least those below ``len(self)``."""

    @abstractmethod
    def draw_labels(self, count: int) -> Tensor | None:
        """Return the labels of the first ``count`` samples, or None if it is unconditional."""

    def set_length(self, count: int) -> None:
        """Set the number of samples."""
        self._length, self.labels, self._latest_chunk = count, self.draw_labels(count), None

    def select_indices(self, count: int | None, classes: Sequence[int] = ()) -> np.ndarray:
        return np.arange(len(self))[:count]

    def read_raw(self, indices: np.ndarray) -> np.ndarray:
        order, parts = np.argsort(indices), []
        chunk_indices, offsets = np.divmod(indices[order], CHUNK_SIZE)
        for chunk_index in np.unique(chunk_indices).tolist():
            if self._latest_chunk is None or self._latest_chunk[0] != chunk_index:
                self._latest_chunk = chunk_index, self.draw_chunk(chunk_index)
            parts.append(self._latest_chunk[1][offsets[chunk_indices == chunk_index]])
        return np.concatenate(parts)[np.argsort(order)]


def _scale_to_uint8(images: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Scale images ``[B, H, W, C]``. Alpha is on the scale of the colors."""
    scale = 255 / (value_range.high - value_range.low)
    values = (images.astype(np.float32) - value_range.low) * scale
    return values.round().clip(0, 255).astype(np.uint8)


def _convert_image(pixels: np.ndarray, channels: int, height: int, width: int) -> np.ndarray:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image = convert_to_srgb(image, None).convert('RGB' if channels == 3 else 'L')
    image = ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(image))
