"""The keyword arguments that a constructor accepts, and the valid values of each."""

import inspect
import os
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from inspect import Parameter
from operator import or_
from typing import Any

from mmgdpp.core.constraints import Constraint
from mmgdpp.engine.config.schema import UPSTREAM_ANNOTATIONS

# The kinds of value that a config file or an override can express, with their classes and names.
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, 'True or False'),
    int: (int, 'an integer'),
    float: (float, 'a number'),
    str: (str | os.PathLike, 'a string'),
    list: (Sequence, 'a list'),
    dict: (Mapping, 'a dict'),
}
_OPENMMLAB_PACKAGES = ('mmagic.', 'mmcv.', 'mmengine.')
# Constructors that accept additional arguments and ignore them.
_DISCARDING_MODULES = ('mmengine.hooks.checkpoint_hook', 'torch.nn.modules.module')


@dataclass(frozen=True)
class Signature:
    """The keyword arguments of a callable.

    Attributes:
        annotations: The type of each argument. ``Any`` if it is unknown.
        is_open: Whether the callable may also use names that are not listed.
    """

    annotations: Mapping[str, Any]
    is_open: bool = False


def is_library_code(target: Callable) -> bool:
    """Return whether a class or function belongs to mmgdpp or its dependencies, not to the user."""
    return target.__module__.startswith(('mmgdpp.', 'torch.', *_OPENMMLAB_PACKAGES))


@cache
def read_signature(target: Callable) -> Signature:
    """Return a function's or class's signature, including what it passes to base constructors.

    In library code, ``**kwargs`` goes to the next base constructor, and a variadic parameter of
    another name is read by the constructor itself. The user's code may do either.
    """
    functions = _list_constructors(target)
    annotations: dict[str, Any] = {}
    is_open = False
    for function in functions:
        parameters = inspect.signature(function).parameters.values()
        for parameter in parameters:
            if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                annotations.setdefault(parameter.name, _get_annotation(parameter, function))
        variadic = next((p.name for p in parameters if p.kind is Parameter.VAR_KEYWORD), None)
        if variadic is None or function.__module__ in _DISCARDING_MODULES:
            break
        is_open |= (
            variadic != 'kwargs' or function is functions[-1] or not is_library_code(function)
        )
    annotations.pop('self', None)
    for function in reversed(functions):  # A subclass that repeats an argument keeps its range.
        upstream = _list_upstream_annotations(function)
        annotations |= {name: upstream[name] for name in upstream.keys() & annotations.keys()}
    return Signature(annotations, is_open)


def get_default_value(cls: type, name: str) -> object:
    """Return the default of a constructor argument, or None if it has none."""
    for function in _list_constructors(cls):
        if parameter := inspect.signature(function).parameters.get(name):
            return None if parameter.default is Parameter.empty else parameter.default
    return None


def get_kind(cls: type) -> type | None:
    """Return the built-in type as which a config expresses instances of ``cls``, if any."""
    return next((kind for kind, (base, _) in _KINDS.items() if issubclass(cls, base)), None)


def find_violation(value: Any, annotation: Any) -> str | None:
    """Return a description of the values that ``annotation`` allows, unless ``value`` is one."""
    members = _list_members(annotation)
    if value is None and types.NoneType in members:
        return None
    if any(member is Any or isinstance(member, str | typing.ForwardRef) for member in members):
        return None
    constraints = list(filter(None, map(_get_constraint, members)))
    if any(constraint.accepts(value) for constraint in constraints):
        return None
    return ' or '.join(sorted({constraint.description for constraint in constraints})) or None


def _list_constructors(target: Callable) -> list[Callable]:
    if not isinstance(target, type):
        return [target]
    return [vars(cls)['__init__'] for cls in target.__mro__[:-1] if '__init__' in vars(cls)]


def _get_annotation(parameter: Parameter, function: Callable) -> Any:
    annotation, default = parameter.annotation, parameter.default
    if annotation is Parameter.empty or function.__module__.startswith(_OPENMMLAB_PACKAGES):
        # OpenMMLab's annotations, like defaults, reliably mark only numbers and flags.
        kinds = _list_members(type(default) if annotation is Parameter.empty else annotation)
        if not all(kind in (bool, int, float, types.NoneType) for kind in kinds):
            return Any
        annotation = reduce(or_, (float if kind is int else kind for kind in kinds))
    is_default_invalid = default is not Parameter.empty and find_violation(default, annotation)
    return annotation | type(default) if is_default_invalid else annotation


def _list_members(annotation: Any) -> tuple:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


def _list_upstream_annotations(function: Callable) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {
        name: annotation | None if parameters[name].default is None else annotation
        for prefix, annotations in UPSTREAM_ANNOTATIONS.items()
        for name, annotation in annotations.items()
        if function.__module__.startswith(prefix) and name in parameters
    }


def _get_constraint(annotation: Any) -> Constraint | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        constraints = (item for item in arguments if isinstance(item, Constraint))
        return next(constraints, None) or _get_constraint(arguments[0])
    if origin is typing.Literal:
        return Constraint(' or '.join(map(repr, arguments)), lambda value: value in arguments)
    cls = origin or annotation
    if not (isinstance(cls, type) and (kind := get_kind(cls))):
        return None
    # An object that is already built has no kind, and is not checked.
    kinds = (kind, int, None) if kind is float else (kind, None)
    return Constraint(_KINDS[kind][1], lambda v: v is not None and get_kind(type(v)) in kinds)
