"""Read a config file and apply overrides."""

import sys
from pathlib import Path

from mmengine import Config
from mmengine.utils import import_modules_from_strings

from mmgdpp.apis.overrides import apply_overrides
from mmgdpp.compat.config_paths import CONFIG_ROOTS, find_packaged_config
from mmgdpp.engine.config.resolution import iter_dataset_configs, set_data_root
from mmgdpp.engine.config.validation import validate_top_level
from mmgdpp.engine.upstream_data import check_dataset_layout
from mmgdpp.errors import InputError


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


def _find_config(name: str) -> Path:
    candidates = (find_packaged_config(name) or Path(name), CONFIG_ROOTS['mmgdpp'].parent / name)
    path = next(filter(Path.is_file, candidates), None)
    if path is None:
        raise InputError(f'No config {name}. Give a .py file, or a name like mmgdpp::gdpp/....')
    return path
