"""Give the inputs of one comparison the same shape and a consistent value range."""

import math
from collections.abc import Sequence

from mmgdpp.datasets.bit_depth import ValueRange
from mmgdpp.errors import InputError
from mmgdpp.evaluation.sources.base import ArraySource, SampleSource
from mmgdpp.utils.log import log_message

_BRIGHTNESS_SAMPLE_COUNT = 64
_MIN_BRIGHT_PIXEL = 96  # Somewhat below 128, which is 0 in [-1, 1].


def assign_shape(sources: Sequence[SampleSource], size: int | None, channels: int | None) -> None:
    """Convert every source to the shape of the first, changed by ``size`` and ``channels``.

    Raises:
        InputError: If the sources are not all images, or all points of one width.
    """
    first = sources[0]
    shape = first.infer_shape() if isinstance(first, ArraySource) or not size else (3, size, size)
    if len(shape) == 3:
        shape = channels or shape[0], size or shape[1], size or shape[2]
    elif size or channels:
        raise InputError(f'{first.root} has points, so `size` and `channels` do not apply.')
    for source in sources:
        stored_shape = source.infer_shape() if isinstance(source, ArraySource) else None
        has_images = stored_shape is None or len(stored_shape) == 3
        if stored_shape != shape and not (has_images and len(shape) == 3):
            raise InputError(
                f'The generated samples have shape {list(shape)}, but {source.root} has '
                f'{"images" if has_images else f"points of shape {list(stored_shape or ())}"}. '
                'Compare images with images, or points of equal width.'
            )
        source.shape = shape


def assign_value_ranges(
    generated: Sequence[SampleSource],
    real: SampleSource,
    value_range: Sequence[float] | None,
    real_value_range: Sequence[float] | None,
) -> None:
    """Set the range of each source whose pixels are not 8-bit.

    Args:
        generated: The generated sources.
        real: The real source.
        value_range: The range of the first source that needs one, and of every other source with
            the same ``value_type``. By default it is inferred.
        real_value_range: A separate range for ``real``.

    Raises:
        InputError: If a range is invalid or unused, or the sources of one type suggest different
            ranges: bright images in [-1, 1] cannot be told from images in [0, 1].
    """
    sources = [source for source in (*generated, real) if source.value_type]
    if real_value_range is not None:
        real.value_range = _parse_range('real_value_range', real_value_range, real in sources)
        sources.remove(real)
    if value_range is not None:
        limits = _parse_range('value_range', value_range, bool(sources))
        for source in sources:
            source.value_range = limits if source.value_type == sources[0].value_type else None
    for source in sources:
        source.value_range = source.value_range or source.infer_value_range()
        first = next(x for x in sources if x.value_type == source.value_type)
        if source.value_range != first.value_range:
            raise InputError(
                f'The pixels of {first.root} seem to be in {first.value_range}, but those of '
                f'{source.root} in {source.value_range}. Set `value_range` to the values of black '
                'and white, and also `real_value_range` if those of the real data differ.'
            )
    for source in sources:
        assert source.value_range
        is_unit_range = source.value_range.inferred and source.value_range.high == 1
        if is_unit_range and source.value_range.low == 0 and _has_only_bright_8_bit_pixels(real):
            raise InputError(
                f'{source.root} has no negative value, but {real.root} is so bright that it could '
                'be in [-1, 1] as well as in [0, 1]. Set `value_range` to the values of black and '
                'white.'
            )
        log_message(f'Reading {source.root} as pixels in {source.value_range}.')


def _has_only_bright_8_bit_pixels(source: SampleSource) -> bool:
    if source.value_type:
        return False
    samples = source.dataset.read(source.select_indices(_BRIGHTNESS_SAMPLE_COUNT, ()))
    return bool(samples.min() >= _MIN_BRIGHT_PIXEL)


def _parse_range(name: str, limits: Sequence[float], is_used: bool) -> ValueRange:
    if len(limits) != 2 or not 0 < limits[1] - limits[0] < math.inf:
        raise InputError(f'`{name}` must be two numbers in ascending order, got {list(limits)}.')
    if not is_used:
        raise InputError(f'`{name}` does not apply to 8-bit images or to points. Omit it.')
    return ValueRange(limits[0], limits[1])
