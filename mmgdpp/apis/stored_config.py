"""Build on the model config that a checkpoint stores, treating it as untrusted data."""

import copy
import re
from logging import WARNING
from pathlib import Path
from typing import Any

from mmagic.registry import MODELS
from mmengine import Config, print_log

from mmgdpp.compat.deferred_imports import find_registered_names
from mmgdpp.engine.config.changes import find_changed_settings
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import list_settings
from mmgdpp.utils.local_paths import restore_paths

# Keys with which a constructor would import a module or read another file. None affects sampling.
_UNSAFE_KEYS = frozenset({'_scope_', 'init_cfg', 'loss_config', 'pretrained'})
# The modules of MMagic that a stored config may use. Some others unpickle files that it could name.
_SAFE_MMAGIC_MODULES = re.compile(
    r'mmagic\.models\.(base_models\.(base_\w*gan|average_model)|data_preprocessors'
    r'|editors\.(dcgan|wgan_gp|pggan|lsgan|ggan|sagan|biggan|stylegan[123]))\b'
)


def apply_stored_model(cfg: Config | None, checkpoint: dict, source: str | Path) -> Config:
    """Return a resolved config whose model is the one that a checkpoint was trained with.

    The stored config can name only registered classes, and nothing that it names is imported.

    Args:
        cfg: A trusted config, which provides every other key. It is used as it is if the
            checkpoint stores no config.
        checkpoint: The result of ``read_checkpoint``.
        source: The checkpoint's path, for messages.

    Raises:
        InputError: If there is no config at all, or the stored one names an untrusted class.
    """
    stored_config = checkpoint.get('config')
    if stored_config is None:
        if cfg is None:
            raise InputError(f'{source} stores no config. Set `cfg` to the one that it used.')
        return resolve_config(cfg)
    if cfg is None:
        return _resolve_model(_sanitize(stored_config['model'], None, source))

    cfg = copy.deepcopy(cfg)
    cfg.update({name: stored_config[name] for name in list_settings(cfg) if name in stored_config})
    cfg = resolve_config(cfg)
    given_model = cfg.to_dict()['model']
    stored_model = _sanitize(
        restore_paths(stored_config['model'], given_model), given_model, source
    )
    cfg.model = _resolve_model(stored_model).model
    changed_values = find_changed_settings(given_model, cfg.to_dict()['model'])
    if changed_keys := changed_values.keys() - {'class_names', 'num_classes'}:
        keys = ', '.join(f'model.{key}' for key in sorted(changed_keys))
        print_log(f"Using the values stored in {source}, not the config's: {keys}", level=WARNING)
    return cfg


def _resolve_model(model: dict) -> Config:
    return resolve_config(Config({'model': model}), validate=False)


def _sanitize(stored: Any, trusted: Any, source: str | Path) -> Any:
    """Remove or reject what could reach outside the config, unless ``trusted`` has it too."""
    if stored == trusted:
        return stored
    if isinstance(stored, list | tuple):
        return type(stored)(_sanitize(item, None, source) for item in stored)
    if not isinstance(stored, dict):
        return stored
    trusted = trusted if isinstance(trusted, dict) else {}
    sanitized = {key: trusted[key] for key in _UNSAFE_KEYS & stored.keys() & trusted.keys()}
    for key, value in stored.items():
        if key == 'type' and value != trusted.get(key):
            sanitized[key] = _get_safe_type(str(value), source)
        elif key not in _UNSAFE_KEYS:
            sanitized[key] = _sanitize(value, trusted.get(key), source)
    return sanitized


def _get_safe_type(stored_type: str, source: str | Path) -> str:
    name = stored_type.rpartition('.')[2]  # MMEngine would import a scope in front of the name.
    if module := find_registered_names('MODELS').get(name):
        if _SAFE_MMAGIC_MODULES.match(module):
            return name
        raise InputError(
            f'{source} names the class {name}, which may load other files. If you trust the '
            'checkpoint, set `cfg` to its config.'
        )
    # MMEngine imports any name that its registries lack, such as 'os.system'.
    if name in MODELS.module_dict or name in MODELS.root.module_dict:
        return name
    raise InputError(
        f'{source} names the class {name!r}, which is not registered. If it is your own, set '
        '`cfg` to a config that imports it.'
    )
