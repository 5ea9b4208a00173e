"""Apply overrides to a config, and reject those that nothing would read."""

import copy
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from mmengine import Config

from mmgdpp.engine.config import schema
from mmgdpp.engine.config.validation import raise_unknown_key
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import is_reference, list_settings, unlink_keys
from mmgdpp.utils.nested import flatten_config, get_nested
from mmgdpp.utils.signatures import KIND_NAMES, get_kind

# Dicts whose valid keys no constructor signature lists.
_FREE_FORM_DICTS = (
    'default_hooks',
    'dist_cfg',
    'gdpp',
    'init_cfg',
    'loss_config',
    'lr_schedule',
    'model_wrapper_cfg',
    'mp_cfg',
    'optim_wrapper',
)


def apply_overrides(cfg: Config, options: Mapping[str, Any]) -> None:
    """Merge values by dotted key into ``cfg``, in place.

    Options of registered components are checked later, by ``validate_config``.

    Raises:
        InputError: If nothing reads a key, or a key leads into a value that is not a dict.
    """
    values = flatten_config(options)
    valid_keys = {*schema.TOP_LEVEL.kinds, *list_settings(cfg), *list_settings(options)}
    for key, value in values.items():
        _check_top_level_key(cfg, key, valid_keys, 'custom_imports' in ' '.join(options))
        _check_free_form_keys(cfg, key, value)
    unlink_keys(cfg, values)
    for key, value in options.items():
        _remove_none_parents(cfg, key, isinstance(value, dict))
        try:
            cfg.merge_from_dict({key: copy.deepcopy(value)})  # Merging pops its _delete_ keys.
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(
                f'Cannot set {key}={value!r}: the config has a value of another type or length '
                'on that path. Override that whole value.'
            ) from error


def _check_top_level_key(
    cfg: Config, key: str, valid_keys: set[str], overrides_imports: bool
) -> None:
    top_level_key = key.partition('.')[0]
    if top_level_key not in valid_keys:
        imports = get_nested(cfg, 'custom_imports.imports') or ()
        has_custom_code = overrides_imports or set(imports) - {'mmgdpp.plugin'}
        if top_level_key in cfg and has_custom_code:
            return  # The user's code may read it from runner.cfg.
        if top_level_key == 'size' and 'size' not in cfg:
            raise InputError(schema.FIXED_SIZE_MESSAGE)
        full_keys = _find_keys_named(cfg, top_level_key)
        hint = f'Did you mean {" or ".join(full_keys[:3])}?' if full_keys else ''
        raise_unknown_key(top_level_key, () if full_keys else valid_keys, hint)


def _check_free_form_keys(cfg: Config, key: str, value: Any) -> None:
    """Where no signature lists the valid keys, compare an override with the existing entries."""
    node: Any = cfg
    names = key.split('.')
    for depth, name in enumerate(names):
        is_free_form = depth > 0 and names[depth - 1] in _FREE_FORM_DICTS
        if not hasattr(node, 'keys'):
            return
        if name not in node:
            is_hook_name = names[:depth] == ['default_hooks']
            if is_hook_name and name in (*schema.HOOK_NAMES, '_delete_'):
                return
            is_misspelled = is_free_form and get_close_matches(name, list(node), 1, 0.85)
            if is_misspelled or (is_hook_name and len(names) == 2):
                raise_unknown_key('.'.join(names[: depth + 1]), node)
            return
        node = node[name]
    if is_reference(node) or is_reference(value):
        return
    old_kind, new_kind = (float if kind is int else kind for kind in map(get_kind, (node, value)))
    is_typed = is_free_form and names[-2] not in ('gdpp', 'init_cfg')
    if is_typed and old_kind and old_kind in (bool, float, str) and new_kind is not old_kind:
        raise InputError(f'{key} must be {KIND_NAMES[old_kind]}, got {value!r}.')


def _find_keys_named(cfg: Config, name: str) -> list[str]:
    """Return the nested keys that end in ``name``."""
    paths = (key.split('.') for key in flatten_config(cfg.to_dict()))
    return sorted({'.'.join(p[: p.index(name, 1) + 1]) for p in paths if name in p[1:]})


def _remove_none_parents(cfg: Config, key: str, is_dict: bool) -> None:
    """Let an override put a dict where the config has None, which MMEngine's merge rejects."""
    node: Any = cfg._cfg_dict
    for name in key.split('.')[: None if is_dict else -1]:
        if not isinstance(node, dict) or name not in node:
            return
        if node[name] is None:
            del node[name]
        node = node.get(name)
