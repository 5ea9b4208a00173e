"""Assign top-level settings, such as ``size`` and ``width``, to the config keys that refer to them.

A value such as ``'${size}'`` or ``'${4 * width}'`` is a reference. A derived config or an override
replaces it like any other value, so an explicit value always wins.

Assignment records each key's expression and result in the config's ``linked`` entry. A dumped
config therefore holds plain values, and still follows a new ``width``.
"""

import re
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import Any

from mmgdpp.errors import InputError
from mmgdpp.utils.expressions import evaluate_expression, list_variables
from mmgdpp.utils.nested import flatten_config, get_nested

# The settings of the shipped configs. A config may define others.
SETTING_NAMES = ('channels', 'size', 'width')

_REFERENCE = re.compile(r'\$\{(.+)\}')
# Keys that hold the user's text, or overrides that are not applied yet.
_VERBATIM_KEYS = frozenset(
    """baseline class_names data_root data_roots generated_classes linked load_from
    work_dir""".split()
)


def is_reference(value: object) -> bool:
    """Return whether ``value`` has the form ``'${expression}'``."""
    return isinstance(value, str) and _REFERENCE.fullmatch(value) is not None


def apply_linked_settings(cfg: MutableMapping) -> None:
    """Replace each reference by its value, in place. Repeating it changes nothing.

    Raises:
        InputError: If a reference is invalid, or a setting that it uses is.
    """
    links = {}

    def assign_value(key: str, expression: str) -> Any:
        for name in list_variables(expression):
            _check_setting(name, cfg.get(name), key)
        try:
            value = evaluate_expression(expression, cfg)
        except ValueError as error:
            raise InputError(f"Cannot compute {key}='${{{expression}}}': {error}.") from None
        links[key] = {'expression': expression, 'value': value}
        return value

    assigned = _map_linked_values(cfg, assign_value)
    if links or 'linked' in cfg:
        cfg.update(assigned | {'linked': links})


def list_settings(cfg: Mapping) -> set[str]:
    """Return the top-level keys to which the config refers."""
    names: set[str] = set()
    _map_linked_values(cfg, lambda _, expression: names.update(list_variables(expression)))
    return names


def unlink_keys(cfg: MutableMapping, keys: Iterable[str]) -> None:
    """Make the values that were assigned to the dotted ``keys`` explicit, in place."""
    for key in keys:
        (cfg.get('linked') or {}).pop(key, None)


def migrate_links(cfg: Mapping) -> dict:
    """Return the ``linked`` entry, converted from the format of releases up to 0.5 if necessary.

    There, ``size=dict(written_for=64, keys=[...])`` lists keys that are proportional to ``size``,
    and ``inverse_sqrt_keys`` those that are inversely proportional to its square root.
    """
    templates = {'keys': '{0} * {1} // {2}', 'inverse_sqrt_keys': '{0} * ({2} / {1}) ** 0.5'}
    links: dict[str, dict] = {}
    for name, link in (cfg.get('linked') or {}).items():
        if not isinstance(link, Mapping) or not {'expression', 'written_for'} & link.keys():
            raise InputError(f"linked.{name} is invalid. Give the key a value like '${{width}}'.")
        if 'expression' in link:
            links[name] = dict(link)
        for kind, template in templates.items():
            for key in link.get(kind, ()):
                if isinstance(value := get_nested(cfg, key), int | float):
                    operand = f'({links[key]["expression"]})' if key in links else value
                    expression = template.format(operand, name, link['written_for'])
                    links[key] = {'expression': expression, 'value': value}
    return links


def _map_linked_values(cfg: Mapping, function: Callable[[str, str], Any]) -> dict:
    """Copy the config, with ``function(dotted key, expression)`` in place of each linked value."""
    links = migrate_links(cfg)

    def visit(key: str, value: Any) -> Any:
        if key.rpartition('.')[2] in _VERBATIM_KEYS:
            return value
        if is_reference(value):
            return function(key, value[2:-1])
        if key in links and flatten_config(value) == flatten_config(links[key].get('value')):
            return function(key, links[key]['expression'])
        if isinstance(value, dict):
            return {name: visit(f'{key}.{name}', item) for name, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(visit(f'{key}.{index}', item) for index, item in enumerate(value))
        return value

    return {name: visit(name, cfg[name]) for name in cfg}


def _check_setting(name: str, value: Any, key: str) -> None:
    if value is None or is_reference(value):
        raise InputError(f'{key} refers to {name}, so {name} must be a top-level number.')
    is_pair = name == 'size' and isinstance(value, list | tuple) and len(value) == 2
    is_valid = all(type(item) is int and item >= 1 for item in (value if is_pair else [value]))
    if name in SETTING_NAMES and not is_valid:
        raise InputError(f'{name} must be an integer >= 1, got {value!r}.')
