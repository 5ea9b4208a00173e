"""A dataset of the samples in a ``.npy`` file."""

import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from mmgdpp.datasets.base import BatchDataset
from mmgdpp.errors import InputError
from mmgdpp.utils.log import log_message

_SCAN_ELEMENTS = 2**24
# The accepted ranges of arrays other than uint8. The first that contains the values applies.
_VALUE_RANGES = ((0, 1), (-1, 1), (0, 255))
_RANGE_TOLERANCE = 1e-3


class NpyDataset(BatchDataset):
    """Images ``[N, H, W]``, ``[N, H, W, C]`` or ``[N, C, H, W]``, or points ``[N, D]``.

    The file is memory-mapped for each read, so memory does not grow with its size.

    Args:
        path: The file. Images are RGB or gray, as uint8 or as numbers in [0, 1], [-1, 1] or
            [0, 255].
        size: Crop and resize images as ``ImageFolder`` does. Defaults to their shorter side.
        channels: 3 for RGB, 1 for gray. Defaults to that of the file.

    Attributes:
        has_images: False for points.

    Raises:
        InputError: If the file has another format, shape or value range.
    """

    root: Path

    def __init__(self, path: Path, size: int | None = None, channels: int | None = None) -> None:
        self.root = path
        array = self._open_array()
        self._length, self.has_images = len(array), array.ndim == 4
        self.size, self.channels = size or min(array.shape[1:3]), channels or array.shape[-1]
        self._value_range = None if array.dtype == np.uint8 else self._infer_value_range()

    def __len__(self) -> int:
        return self._length

    def read(self, indices: np.ndarray) -> Tensor:
        samples = self._open_array()[indices]
        if not self.has_images:
            return torch.from_numpy(samples.astype(np.float32))
        if self._value_range:
            low, high = self._value_range
            samples = (samples.astype(np.float32) - low) * (255 / (high - low))
            samples = samples.round().clip(0, 255).astype(np.uint8)
        if samples.shape[1:] != (self.size, self.size, self.channels):
            samples = np.stack([self._resize_image(pixels) for pixels in samples])
        return torch.from_numpy(samples).permute(0, 3, 1, 2).contiguous()

    def _open_array(self) -> np.ndarray:
        """Return a view of shape ``[N, H, W, C]`` or ``[N, D]``."""
        try:
            array: np.ndarray = np.lib.format.open_memmap(self.root, mode='r')
        except (ValueError, EOFError) as error:
            raise InputError(f'{self.root} is not a numeric .npy array: {error}') from None
        shape = array.shape
        if array.ndim == 3:
            array = array[..., None]
        elif array.ndim == 4 and shape[3] not in (1, 3):
            array = array.transpose(0, 2, 3, 1)
        # [H, W, 3] is one RGB image, not H gray ones.
        is_images = array.ndim == 4 and array.shape[3] in (1, 3) and array.shape[2] > 3
        if array.dtype.kind not in 'biuf' or not array.size or not (is_images or array.ndim == 2):
            raise InputError(
                f'{self.root} has shape {list(shape)} and dtype {array.dtype}. Save images as '
                '[N, H, W, C] or [N, C, H, W] with 1 or 3 channels, or points as [N, D].'
            )
        return array

    def _infer_value_range(self) -> tuple[int, int] | None:
        step = max(1, _SCAN_ELEMENTS // math.prod(self._open_array().shape[1:]))
        chunks = (self._open_array()[start : start + step] for start in range(0, len(self), step))
        extremes = np.array([(chunk.min(), chunk.max()) for chunk in chunks], dtype=np.float64)
        if not np.isfinite(extremes).all():
            raise InputError(f'{self.root} contains NaN or infinite values.')
        if not self.has_images:
            return None
        minimum, maximum = extremes.min(), extremes.max()
        # Slightly outside [0, 1] is an unclamped output, which [-1, 1] or [0, 255] would distort.
        for (low, high), is_plausible in zip(
            _VALUE_RANGES, (True, minimum < -0.5, maximum > 8), strict=True
        ):
            if (
                is_plausible
                and low - _RANGE_TOLERANCE <= minimum
                and maximum <= high + _RANGE_TOLERANCE
            ):
                log_message(f'Reading {self.root} as pixels in [{low}, {high}].')
                return low, high
        raise InputError(
            f'{self.root} has values from {minimum:.3g} to {maximum:.3g}, so its pixel range is '
            'unclear. Save it as uint8, or clamp it to [0, 1] or [-1, 1].'
        )

    def _resize_image(self, pixels: np.ndarray) -> np.ndarray:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image = image.convert('RGB' if self.channels == 3 else 'L')
        image = ImageOps.fit(image, (self.size, self.size), Image.Resampling.BICUBIC)
        return np.atleast_3d(np.asarray(image))
