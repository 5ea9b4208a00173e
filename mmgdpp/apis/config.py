"""Read a config file and apply overrides."""

import ast
import sys
from difflib import get_close_matches
from pathlib import Path

from mmengine import Config
from mmengine.utils import import_modules_from_strings

from mmgdpp.apis.overrides import apply_overrides, imports_user_code
from mmgdpp.compat.config_paths import CONFIG_ROOTS, find_packaged_config
from mmgdpp.engine.config import schema
from mmgdpp.engine.config.options import raise_unknown_key
from mmgdpp.engine.config.resolution import iter_dataset_configs, set_data_root
from mmgdpp.engine.config.validation import validate_top_level
from mmgdpp.engine.upstream_data import check_dataset_layout
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import SETTING_NAMES, list_settings


def load_config(path: str | Path, options: dict | None = None, data: str | None = None) -> Config:
    """Read a config, apply overrides and import its ``custom_imports``.

    Args:
        path: A file, or a name such as ``mmgdpp::gdpp/dcgan-gdpp_digits.py``. Outside a checkout,
            ``configs/gdpp/...`` also finds the installed config.
        options: Values by dotted key.
        data: The directory of every dataset in the config.

    Returns:
        The config. Its ``work_dir`` defaults to ``work_dirs/<config name>``.

    Raises:
        InputError: If the file is missing or invalid, nothing reads an override, or a module
            cannot be imported.
    """
    config_path = _find_config(str(path))
    options = options or {}
    is_packaged = config_path.resolve().is_relative_to(CONFIG_ROOTS['mmgdpp'].resolve())
    if not is_packaged or any(key.startswith('custom_imports') for key in options):
        # For custom_imports. They are appended, so that they shadow no installed package.
        directories = dict.fromkeys(map(str, (config_path.resolve().parent, Path.cwd())))
        sys.path += [directory for directory in directories if directory not in sys.path]
    try:
        cfg = _read_config(config_path)
        if data is not None:
            set_data_root(cfg, data)
        apply_overrides(cfg, options)
        validate_top_level(cfg.to_dict())
        if config_path.suffix == '.py' and not is_packaged and not imports_user_code(cfg):
            _check_unused_variables(cfg, config_path)
        if data is not None:
            for dataset_cfg in iter_dataset_configs(cfg):
                check_dataset_layout(dataset_cfg)
        import_modules_from_strings(**cfg.get('custom_imports') or {'imports': []})
    except ImportError as error:
        cause = error.__cause__ or error
        raise InputError(
            f'{config_path}: {cause.__context__ or cause}. Put each module of custom_imports '
            'beside the config or in the current directory, or install it.'
        ) from error
    cfg.setdefault('work_dir', str(Path('work_dirs', config_path.stem)))
    return cfg


def _read_config(path: Path) -> Config:
    try:
        return Config.fromfile(path)
    except (ImportError, OSError):
        raise
    except SyntaxError as error:
        raise InputError(
            f'{path}, line {error.lineno}: {error.msg}. Correct the config.'
        ) from error
    except Exception as error:  # A config is a program, and can raise anything.
        raise InputError(f'{path}: {type(error).__name__}: {error}. Correct the config.') from error


def _check_unused_variables(cfg: Config, path: Path) -> None:
    """Reject a variable of the file that nothing reads, if it resembles a valid key."""
    nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Name)]
    read_names = {node.id for node in nodes if isinstance(node.ctx, ast.Load)}
    unread_names = {node.id for node in nodes} - read_names
    if 'linked' in unread_names:  # A dumped config keeps a setting whose keys were all overridden.
        return
    valid_keys = {*schema.TOP_LEVEL, *schema.IGNORED_KEYS, *list_settings(cfg)}
    for name in sorted(unread_names.intersection(cfg) - valid_keys):
        if name in SETTING_NAMES:
            raise InputError(f"{path} sets {name}, but no key refers to '${{{name}}}'. Remove it.")
        if get_close_matches(name, valid_keys, 1, 0.8):
            raise_unknown_key(name, valid_keys)


def _find_config(name: str) -> Path:
    candidates = (find_packaged_config(name) or Path(name), CONFIG_ROOTS['mmgdpp'].parent / name)
    path = next(filter(Path.is_file, candidates), None)
    if path is None:
        raise InputError(f'No config {name}. Give a .py file, or a name like mmgdpp::gdpp/....')
    return path
