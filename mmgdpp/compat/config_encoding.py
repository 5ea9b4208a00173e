"""Let MMEngine read config files that start with a byte order mark, as Python does."""

from typing import IO, Any

from mmengine.config import config


def _open_config(file: str, mode: str = 'r', **options: Any) -> IO:
    if mode == 'r' and options.get('encoding') == 'utf-8':
        options['encoding'] = 'utf-8-sig'
    return open(file, mode, **options)


def install() -> None:
    """Shadow the built-in ``open`` in MMEngine's config module."""
    config.open = _open_config
