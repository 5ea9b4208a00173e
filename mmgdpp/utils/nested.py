"""Access to nested config dictionaries by dotted key."""

from collections.abc import Iterator, Mapping
from typing import Any


def get_nested(config: Any, dotted_key: str, default: Any = None) -> Any:
    """Return the value at a key such as ``'model.generator.type'``, or ``default``."""
    for key in dotted_key.split('.'):
        if not hasattr(config, 'keys') or key not in config:
            return default
        config = config[key]
    return config


def flatten_config(config: Any, prefix: str = '') -> dict[str, Any]:
    """Map each dotted key to its value. Tuples become lists, and lists of dicts are indexed."""
    if isinstance(config, list | tuple):
        if not any(isinstance(item, Mapping | list | tuple) for item in config):
            return {prefix: list(config)}
        config = dict(enumerate(config))
    if not isinstance(config, Mapping):
        return {prefix: config}
    values: dict[str, Any] = {}
    for key, value in config.items():
        values |= flatten_config(value, f'{prefix}.{key}' if prefix else str(key))
    return values


def iter_dicts(config: Any) -> Iterator[dict]:
    """Yield every dictionary in a nested structure, parents first."""
    if isinstance(config, dict):
        yield config
        config = list(config.values())
    if isinstance(config, list | tuple):
        for item in config:
            yield from iter_dicts(item)
