"""Top-level settings, such as ``size`` and ``width``, from which other config keys derive.

``linked = dict(size=dict(written_for=64, keys=[...]))`` states that the listed keys hold their
values for ``size=64`` and are proportional to it. Those in an optional ``inverse_sqrt_keys``, such
as learning rates, are inversely proportional to its square root.
"""

from collections.abc import Callable, Mapping, MutableMapping

from mmgdpp.errors import InputError
from mmgdpp.utils.nested import get_nested

# For each kind of key list: the new value, from the old value and the new and old setting.
_SCALING_RULES: dict[str, Callable[[float, int, int], float]] = {
    'keys': lambda value, new, old: value * new // old,
    'inverse_sqrt_keys': lambda value, new, old: value * (old / new) ** 0.5,
}


def apply_linked_settings(cfg: MutableMapping) -> None:
    """Derive the linked keys from the current settings, in place. Repeating it changes nothing.

    Raises:
        InputError: If a setting is out of range, or ``size`` is set where nothing derives from it.
    """
    links = cfg.get('linked') or {}
    if 'size' in cfg and links and 'size' not in links:
        raise InputError(
            'This config has no setting called size, because its dataset has a fixed size. '
            'For another size, use one of the *_folder.py configs.'
        )
    for name, link in links.items():
        value = cfg[name]
        if type(value) is not int or value < 1:
            raise InputError(f'{name} must be an integer >= 1, got {value!r}.')
        if name == 'size' and (value < 8 or value.bit_count() != 1):
            raise InputError(f'size must be a power of two >= 8, got {value}.')
        for kind, rescale in _SCALING_RULES.items():
            for dotted_key in link.get(kind, ()):
                parent_key, _, key = dotted_key.rpartition('.')
                parent = get_nested(cfg, parent_key) if parent_key else cfg
                # Another value, such as None, is for config validation to accept or reject.
                if isinstance(parent, MutableMapping) and isinstance(parent.get(key), int | float):
                    parent[key] = rescale(parent[key], value, link['written_for'])
        link['written_for'] = value


def remove_overridden_links(links: Mapping, overrides: Mapping) -> dict:
    """Return ``links`` without the keys that ``overrides`` sets, so that explicit values win."""
    return {
        name: {
            kind: [key for key in entry if get_nested(overrides, key) is None]
            if kind in _SCALING_RULES
            else entry
            for kind, entry in link.items()
        }
        for name, link in links.items()
    }
