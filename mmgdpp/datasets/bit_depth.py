"""Scale images with more than 8 bits per channel to 8 bits.

A file does not record how many of its bits the sensor used, so the range is inferred from the
values of many images and then applied to all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Literal

import cv2
import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION

ValueType = Literal['integer', 'float']

_INTEGER_RANGES = tuple((0, 2**bits - 1) for bits in (8, 10, 12, 14, 16))
_FLOAT_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 4095), (0, 65535))
_OUTLIER_FRACTION = 0.001  # Hot and dead pixels do not determine the range.
_OVERSHOOT_TOLERANCE = 0.05
_MIN_FLOAT_RANGE_USAGE = 1 / 8
_DEEP_COLOR_RAW_MODES = ('RGB;16', 'RGBA;16', 'RGBX;16', 'LA;16')


@dataclass(frozen=True)
class ValueRange:
    """The pixel values that map to black and white.

    Attributes:
        inferred: Whether the range was inferred from the data. An image outside an inferred
            range is an error; a configured range clips.
    """

    low: float
    high: float
    inferred: bool = False

    def __str__(self) -> str:
        return f'[{self.low:g}, {self.high:g}]'

    def contains(self, extent: 'ValueRange') -> bool:
        """Return whether ``extent`` lies in this range, allowing for a small overshoot."""
        margin = _OVERSHOOT_TOLERANCE * (self.high - self.low)
        return self.low - margin <= extent.low and extent.high <= self.high + margin


def read_deep_pixels(image: ImageFile, file: IO[bytes]) -> np.ndarray | None:
    """Return the raw values ``[H, W]`` or ``[H, W, 3 or 4]``, or None for an 8-bit image.

    Args:
        image: An opened image that has not been loaded yet.
        file: The file that ``image`` was opened from.
    """
    if image.mode == 'F' or image.mode.startswith('I'):
        return np.asarray(image)
    tags = getattr(image, 'tag_v2', {})
    if tags.get(PLANAR_CONFIGURATION) == 2 and 16 in tags.get(BITSPERSAMPLE, ()):
        # OpenCV misreads planar TIFF, so these files keep Pillow's high byte.
        if 0 < np.asarray(image).max() < 16:
            raise ValueError('12-bit color in a planar 16-bit TIFF is not supported')
        return None
    if not any(raw_mode in str(image.tile[:1]) for raw_mode in _DEEP_COLOR_RAW_MODES):
        return None
    # Pillow keeps only the high byte of 16-bit color. It still reports corruption and metadata.
    image.load()
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError('its 16-bit color data cannot be decoded')
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def is_inverted(image: Image.Image) -> bool:
    """Return whether 0 is white in a TIFF. Pillow corrects this only up to 8 bits."""
    return getattr(image, 'tag_v2', {}).get(PHOTOMETRIC_INTERPRETATION) == 0


def get_value_type(pixels: np.ndarray) -> ValueType:
    """Return whether ``pixels`` holds integers or floats, which have separate ranges."""
    return 'float' if pixels.dtype.kind == 'f' else 'integer'


def measure_extent(pixels: np.ndarray) -> ValueRange:
    """Return the range of an image's finite color values, excluding outliers."""
    values = (pixels[..., :3] if pixels.ndim == 3 else pixels).ravel()
    values = values[np.isfinite(values)]
    if not values.size:
        return ValueRange(0, 0)
    rank = int(_OUTLIER_FRACTION * values.size)
    values.partition([rank, -1 - rank])
    return ValueRange(float(values[rank]), float(values[-1 - rank]))


def infer_value_range(extents: Sequence[ValueRange], value_type: ValueType) -> ValueRange:
    """Return the smallest conventional range that fits ``extents``, or else their union."""
    union = ValueRange(min(e.low for e in extents), max(e.high for e in extents), inferred=True)
    peak, is_constant = max(-union.low, union.high), union.low == union.high
    is_signed = union.low < -_OVERSHOOT_TOLERANCE * peak
    for low, high in _FLOAT_RANGES if value_type == 'float' else _INTEGER_RANGES:
        candidate = ValueRange(low, high, inferred=True)
        is_used = value_type == 'integer' or is_constant or peak >= _MIN_FLOAT_RANGE_USAGE * high
        if candidate.contains(union) and is_used and (low < 0 or not is_signed):
            return candidate
    return ValueRange(union.low, union.low + 1, inferred=True) if is_constant else union


def scale_to_uint8(pixels: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Map ``value_range`` to [0, 255], clipping other values. NaN becomes 0."""
    values = pixels.astype(np.float32).clip(value_range.low, value_range.high) - value_range.low
    values *= 255 / (value_range.high - value_range.low)
    if pixels.ndim == 3:
        values[..., 3:] = pixels[..., 3:] / 257  # Alpha always uses all 16 bits.
    return np.nan_to_num(values, copy=False).round().astype(np.uint8)
