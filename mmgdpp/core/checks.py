"""Range checks of constructor arguments."""

import math

from mmgdpp.errors import InputError


def check_range(
    name: str, value: object, kind: type, minimum: float, maximum: float = math.inf
) -> None:
    """Raise ``InputError`` unless ``value`` is an ``int`` or a ``kind`` in the closed interval."""
    if not (isinstance(value, int | kind) and minimum <= value <= maximum):  # type: ignore[operator]
        raise InputError(
            f'`{name}` must be of type {kind.__name__} and in [{minimum}, {maximum}], '
            f'got {value!r}.'
        )
