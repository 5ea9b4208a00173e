"""Apply overrides to a config, and reject those that nothing would read."""

import copy
from collections.abc import Mapping
from typing import Any

from mmengine import Config

from mmgdpp.engine.config import schema
from mmgdpp.engine.config.options import raise_unknown_key
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import list_settings, unlink_keys
from mmgdpp.utils.nested import flatten_config, get_nested
from mmgdpp.utils.run_settings import has_prefix


def apply_overrides(cfg: Config, options: Mapping[str, Any]) -> None:
    """Merge values by dotted key into ``cfg``, in place.

    Options of registered components are checked later, by ``validate_config``.

    Raises:
        InputError: If nothing reads a key, or a key leads into a value that is not a dict.
    """
    values = flatten_config(options)
    valid_keys = {*schema.TOP_LEVEL, *list_settings(cfg), *list_settings(options)}
    for key, value in values.items():
        _check_top_level_key(cfg, key, valid_keys, 'custom_imports' in ' '.join(options))
        _check_removed_hook(cfg, key, value)
    unlink_keys(cfg, values)
    for key, value in options.items():
        _remove_replaced_values(cfg, key, isinstance(value, dict))
        try:
            cfg.merge_from_dict({key: copy.deepcopy(value)})  # Merging pops its _delete_ keys.
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(
                f'Cannot set {key}={value!r}: the config has a value of another type or length '
                'on that path. Override that whole value.'
            ) from error


def imports_user_code(cfg: Config) -> bool:
    """Return whether the config imports modules other than mmgdpp, which may read any key."""
    imports = get_nested(cfg, 'custom_imports.imports') or ()
    return bool(({imports} if isinstance(imports, str) else set(imports)) - {'mmgdpp.plugin'})


def _check_top_level_key(
    cfg: Config, key: str, valid_keys: set[str], overrides_imports: bool
) -> None:
    for ignored_key, reason in schema.IGNORED_KEYS.items():
        if has_prefix(key, [ignored_key]):
            raise_unknown_key(key, (), f'Here, {reason}.')
    top_level_key = key.partition('.')[0]
    if top_level_key not in valid_keys:
        if top_level_key in cfg and (overrides_imports or imports_user_code(cfg)):
            return  # The user's code may read it from runner.cfg.
        if top_level_key == 'size' and 'size' not in cfg:
            raise InputError(schema.FIXED_SIZE_MESSAGE)
        full_keys = _find_keys_named(cfg, top_level_key)
        hint = f'Did you mean {" or ".join(full_keys[:3])}?' if full_keys else ''
        raise_unknown_key(top_level_key, () if full_keys else valid_keys, hint)


def _check_removed_hook(cfg: Config, key: str, value: Any) -> None:
    """Reject the removal of a hook that does not exist, which a merged config no longer shows."""
    parent, _, name = key.partition('.')
    names = {*schema.HOOK_NAMES, *(cfg.get('default_hooks') or ())}
    if parent == 'default_hooks' and name.isidentifier() and name not in names and not value:
        raise_unknown_key(key, names)


def _find_keys_named(cfg: Config, name: str) -> list[str]:
    """Return the nested keys that end in ``name``."""
    paths = (key.split('.') for key in flatten_config(cfg.to_dict()))
    return sorted({'.'.join(p[: p.index(name, 1) + 1]) for p in paths if name in p[1:]})


def _remove_replaced_values(cfg: Config, key: str, is_dict: bool) -> None:
    """Let an override put a dict in place of None or a name, which MMEngine's merge rejects."""
    node: Any = cfg._cfg_dict
    names = key.split('.')
    for depth, name in enumerate(names if is_dict else names[:-1], 1):
        if not isinstance(node, dict) or name not in node:
            return
        if node[name] is None or (depth == len(names) and isinstance(node[name], str)):
            del node[name]
        node = node.get(name)
