"""Annotations with which a constructor declares the valid values of its arguments.

Config validation reads them from the signature, and so names the dotted key before anything is
built. ``check_arguments`` enforces them in direct calls too.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from numbers import Integral, Real
from typing import Annotated, Any, ParamSpec

from mmgdpp.errors import InputError

_Parameters = ParamSpec('_Parameters')


@dataclass(frozen=True)
class Constraint:
    """A set of valid values: a description that follows "must be", and a membership test."""

    description: str
    accepts: Callable[[Any], bool]


def is_in_range(value: Any, kind: type, minimum: float, limit: float = math.inf) -> bool:
    """Return whether ``value`` is a number of type ``kind`` in ``[minimum, limit)``."""
    return isinstance(value, kind) and not isinstance(value, bool) and minimum <= value < limit  # type: ignore[operator]


def require_integer(minimum: int) -> Constraint:
    """Return the constraint to integers from ``minimum`` up."""
    return Constraint(f'an integer >= {minimum}', lambda v: is_in_range(v, Integral, minimum))


def require_number(minimum: float, maximum: float) -> Constraint:
    """Return the constraint to numbers in a closed interval."""
    description = f'a number from {minimum:g} to {maximum:g}'
    return Constraint(description, lambda v: is_in_range(v, Real, minimum) and v <= maximum)


PositiveInt = Annotated[int, require_integer(1)]
NonNegativeInt = Annotated[int, require_integer(0)]
PositiveFloat = Annotated[
    float, Constraint('a number > 0', lambda v: is_in_range(v, Real, 0) and v > 0)
]
NonNegativeFloat = Annotated[float, Constraint('a number >= 0', lambda v: is_in_range(v, Real, 0))]
Seed = Annotated[
    int, Constraint('an integer in [0, 2**32)', lambda v: is_in_range(v, Integral, 0, 2**32))
]
# The image size of a network that halves or doubles its feature maps, down to 4x4 or up from it.
PowerOfTwoSize = Annotated[
    int,
    Constraint('a power of two >= 8', lambda v: is_in_range(v, Integral, 8) and v & (v - 1) == 0),
]


def check_arguments(constructor: Callable[_Parameters, None]) -> Callable[_Parameters, None]:
    """Make a constructor raise ``InputError`` for an argument that violates its annotation."""
    signature = inspect.signature(constructor)

    @wraps(constructor)
    def check_and_construct(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> None:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            for constraint in getattr(signature.parameters[name].annotation, '__metadata__', ()):
                if not constraint.accepts(value):
                    raise InputError(f'`{name}` must be {constraint.description}, got {value!r}.')
        constructor(*args, **kwargs)

    return check_and_construct
