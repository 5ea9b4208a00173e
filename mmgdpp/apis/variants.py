"""The variants of a comparison, and the settings of the one without GDPP."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import Config

from mmgdpp.apis.config import load_config
from mmgdpp.apis.overrides import apply_overrides
from mmgdpp.errors import InputError
from mmgdpp.utils.run_settings import has_prefix


def build_gdpp_variants(cfg: Config) -> dict[str, Config]:
    """Return ``cfg`` without and with GDPP. A config with no ``GDPPHook`` gets the default one."""
    with_gdpp = copy.deepcopy(cfg)
    if not _has_gdpp_hook(cfg):
        with_gdpp.default_hooks = {**(cfg.get('default_hooks') or {}), 'gdpp': {'type': 'GDPPHook'}}
    return {'No GDPP': build_baseline(cfg), 'GDPP': with_gdpp}


def build_baseline(cfg: Config) -> Config:
    """Return a copy of ``cfg`` with the overrides in its ``baseline`` key, and no ``GDPPHook``.

    Raises:
        InputError: If nothing reads one of those overrides.
    """
    baseline = copy.deepcopy(cfg)
    try:
        apply_overrides(baseline, cfg.to_dict().get('baseline') or {})
    except InputError as error:
        raise InputError(f"In the config's baseline key: {error}") from error
    for name, hook in (baseline.get('default_hooks') or {}).items():
        if _is_gdpp_hook(hook):
            baseline.default_hooks[name] = None
    if hooks := baseline.get('custom_hooks'):
        baseline.custom_hooks = [hook for hook in hooks if not _is_gdpp_hook(hook)]
    return baseline


def load_variant(
    path: str | Path,
    common_options: Mapping[str, Any],
    overrides: Mapping[str, Any],
    data: str | None = None,
) -> Config:
    """Load a config as one variant of a comparison.

    Args:
        path: As for ``load_config``.
        common_options: The overrides of all variants.
        overrides: The variant's overrides, each of which replaces the other values at and below
            its key. If they remove GDPP, the config's ``baseline`` overrides apply before them.
        data: As for ``load_config``.
    """

    def load_with(options: Mapping[str, Any]) -> Config:
        options = {key: value for key, value in options.items() if not has_prefix(key, overrides)}
        return load_config(path, {**options, **overrides}, data)

    cfg = load_with(common_options)
    if cfg.get('baseline') and not _has_gdpp_hook(cfg):
        hook_options = {key: value for key, value in common_options.items() if '_hooks' in key}
        if _has_gdpp_hook(load_config(path, hook_options)):
            return load_with({**common_options, **cfg.to_dict()['baseline']})
    return cfg


def _has_gdpp_hook(cfg: Config) -> bool:
    hooks = [*(cfg.get('default_hooks') or {}).values(), *(cfg.get('custom_hooks') or ())]
    return any(map(_is_gdpp_hook, hooks))


def _is_gdpp_hook(hook: object) -> bool:
    kind = hook.get('type') if isinstance(hook, dict) else None
    return str(getattr(kind, '__name__', kind)).endswith('GDPPHook')
