"""Decode an image file into 8-bit sRGB pixels of a given size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from mmgdpp.datasets import bit_depth
from mmgdpp.datasets.bit_depth import ValueRange, ValueType
from mmgdpp.datasets.color import convert_to_srgb
from mmgdpp.errors import InputError

_SUFFIXES_BY_FORMAT = {
    'JPEG': '.jfif .jpe .jpeg .jpg .mpo',
    'PNG': '.apng .png',
    'WEBP': '.webp',
    'BMP': '.bmp',
    'TIFF': '.tif .tiff',
    'GIF': '.gif',
    'AVIF': '.avif',
    'HEIF': '.heic .heif .hif',
    'JPEG2000': '.j2k .jp2',
    'PPM': '.pbm .pgm .pnm .ppm',
}
SUFFIXES = frozenset(' '.join(_SUFFIXES_BY_FORMAT.values()).split())
MAX_PIXELS = 250_000_000
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)

register_heif_opener()
# Pillow's default limit rejects the 200-megapixel photographs of current phones.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class FixedCrop:
    """A crop ``(left, top, right, bottom)`` for images of exactly ``image_size`` (W, H)."""

    box: tuple[int, int, int, int]
    image_size: tuple[int, int]

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the crop."""
        left, top, right, bottom = self.box
        return right - left, bottom - top


@contextmanager
def report_decoding_errors(path: str | Path) -> Iterator[None]:
    """Convert a failure to open or decode the image at ``path`` to an ``InputError``."""
    try:
        yield
    except Image.DecompressionBombError:
        raise InputError(
            f'{path} has more than {MAX_PIXELS:,} pixels. Downscale it or remove it from the '
            'dataset.'
        ) from None
    except MemoryError:
        raise InputError(
            f'Out of memory while decoding {path}. Lower cache_gb or num_workers, or downscale '
            'the image.'
        ) from None
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    except Exception as error:  # Pillow's decoders raise many types for a corrupt file.
        raise InputError(
            f'Cannot read the image {path}: {str(error).strip().rstrip(".")}. '
            'Save it again or remove it from the dataset.'
        ) from None


def open_image(file: IO[bytes]) -> ImageFile:
    """Read the header of an image, and check its format and pixel count."""
    if not file.read(1):
        raise ValueError('the file is empty')
    try:
        image = Image.open(file, formats=tuple(_SUFFIXES_BY_FORMAT))
    except UnidentifiedImageError:
        raise ValueError('cannot identify its format, or its pixel type is not supported') from None
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def read_image_size(file: IO[bytes]) -> tuple[int, int]:
    """Return the width and height of an image as it is displayed, reading only its header."""
    image = open_image(file)
    # Without this test, Pillow would decode a PNG to search for EXIF data behind its pixels.
    orientation = image.getexif().get(ExifTags.Base.Orientation) if 'exif' in image.info else None
    return image.size[::-1] if orientation in _TRANSPOSING_ORIENTATIONS else image.size


def is_image_file(file: IO[bytes]) -> bool:
    """Return whether ``file`` has the header of an image in a supported format."""
    try:
        open_image(file)
    except Exception:
        return False
    return True


def decode_image(
    file: IO[bytes],
    size: tuple[int, int],
    channels: int = 3,
    get_value_range: Callable[[ValueType], ValueRange | None] = lambda value_type: None,
    crop: FixedCrop | None = None,
) -> np.ndarray:
    """Decode the first frame, apply its EXIF orientation and color profile, crop and resize it.

    Call this inside ``report_decoding_errors``.

    Args:
        file: The encoded image.
        size: The height and width of the result in pixels.
        channels: 3 for RGB, 1 for grayscale.
        get_value_range: Returns the dataset's range for an image with more than 8 bits per
            channel, or None to infer it from this image.
        crop: A crop to apply before the center crop.

    Returns:
        uint8 array ``[channels, *size]``.
    """
    source = open_image(file)
    image: Image.Image = source
    if crop is None:
        image.draft(None, (2 * max(size), 2 * max(size)))  # Either side may be the height.
    icc_profile = image.info.get('icc_profile')
    if (pixels := bit_depth.read_deep_pixels(source, file)) is not None:
        exif, pixels = image.getexif(), _scale_deep_pixels(pixels, get_value_range)
        image = Image.fromarray(255 - pixels if bit_depth.is_inverted(image) else pixels)
        image.getexif().update(exif)
    ImageOps.exif_transpose(image, in_place=True)
    if crop is not None:
        if image.size != crop.image_size:
            raise InputError(
                f'the crop needs an image of size {crop.image_size}, got {image.size}. '
                "Use the original images, or set crop='center'."
            )
        image = image.crop(crop.box)
    image = convert_to_srgb(image, icc_profile)
    if image.mode != (mode := 'RGB' if channels == 3 else 'L'):
        image = image.convert(mode)
    resized = ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC)
    return np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1)


def _scale_deep_pixels(
    pixels: np.ndarray, get_value_range: Callable[[ValueType], ValueRange | None]
) -> np.ndarray:
    value_type = bit_depth.get_value_type(pixels)
    value_range = get_value_range(value_type)
    if value_range is None or value_range.inferred:
        extent = bit_depth.measure_extent(pixels)
        value_range = value_range or bit_depth.infer_value_range([extent], value_type)
        if not value_range.contains(extent):
            raise InputError(
                f'its values span {extent}, outside the range {value_range} that was inferred '
                'from other images. Set value_range in the dataset config of each data loader.'
            )
    return bit_depth.scale_to_uint8(pixels, value_range)
