"""Check one dict of a config against the keys and values that its reader accepts."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NoReturn

from mmengine import Registry

from mmgdpp.engine.config.signatures import (
    find_violation,
    get_kind,
    is_library_code,
    read_signature,
)
from mmgdpp.errors import InputError
from mmgdpp.utils.components import find_class
from mmgdpp.utils.linked_settings import is_reference


def raise_unknown_key(dotted_key: str, valid_keys: Iterable[str], hint: str = '') -> NoReturn:
    """Raise an ``InputError`` for a key that nothing reads, naming the nearest valid sibling."""
    parent, separator, name = dotted_key.rpartition('.')
    choices = sorted(valid_keys)
    if nearest := get_close_matches(name, choices, 1):
        hint = f'Did you mean {parent}{separator}{nearest[0]}?'
    hint = hint or f'Valid keys: {", ".join(choices) or "none"}.'
    raise InputError(
        f'Nothing reads the config key {dotted_key}. {hint} Correct or remove that key.'
    )


def check_options(
    options: Any, annotations: Mapping[str, Any], parent: str, is_open: bool = False
) -> None:
    """Check the dict at the dotted key ``parent``. If ``is_open``, it may have further keys."""
    if not isinstance(options, Mapping):
        raise InputError(f'{parent} must be a dict, got {options!r}.')
    for name, value in options.items():
        key = f'{parent}.{name}' if parent else name
        if name in annotations:
            if not is_reference(value) and (expected := find_violation(value, annotations[name])):
                raise InputError(f'{key} must be {expected}, got {value!r}.')
        elif not is_open and name not in ('_delete_', '_scope_'):
            if key == 'model.head':
                raise InputError(f"{key} applies only to a GAN with model.type='LDGAN'.")
            raise_unknown_key(key, annotations)


def check_spelling(options: Mapping, known_keys: Iterable[str], parent: str) -> None:
    """Reject a key that nearly equals a known one, in a dict that may also have other keys."""
    for name in options.keys() - set(known_keys):
        if get_close_matches(str(name), known_keys, 1, 0.85):
            raise_unknown_key(f'{parent}.{name}', known_keys)


def check_component(
    component: Any,
    key: str,
    node: Registry,
    default_type: str | Callable | None = None,
    builder_keys: Iterable[str] = (),
) -> Callable | None:
    """Check one ``dict(type=..., ...)`` and return its class. Built objects are not checked."""
    if get_kind(type(component)) is None and component is not None:
        return None
    if not isinstance(component, Mapping):
        raise InputError(f'{key} must be a dict with a type, got {component!r}.')
    kind = component.get('type', default_type)
    if not (isinstance(kind, str) or callable(kind)):
        if near := get_close_matches('type', map(str, component.keys() - {'type'}), 1, 0.7):
            raise_unknown_key(f'{key}.{near[0]}', ['type'])
        raise InputError(f'{key}.type must name a registered class, got {kind!r}.')
    try:
        target = find_class({'type': kind}, node)
    except ImportError as error:
        raise InputError(f'{key}.type={kind!r} cannot be imported: {error}') from error
    if not callable(target):
        nearest = get_close_matches(str(kind), [*node.module_dict, *node.root.module_dict], 1)
        raise InputError(
            f'{key}.type={kind!r} is not registered. Check the spelling'
            f'{f" (the nearest is {nearest[0]})" if nearest else ""}, or add the module that '
            "defines it to the config's custom_imports."
        )
    signature = read_signature(target)
    options = {name: component[name] for name in component if name not in ('type', *builder_keys)}
    if signature.is_open and is_library_code(target):
        check_spelling(options, signature.annotations, key)
    check_options(options, signature.annotations, key, signature.is_open)
    return target


def list_entries(value: Any, key: str) -> list[tuple[str, Any]]:
    """Return the dotted keys and items of a value that is None, one item or a list of items."""
    if isinstance(value, list | tuple):
        return [(f'{key}.{index}', item) for index, item in enumerate(value)]
    return [] if value is None else [(key, value)]
