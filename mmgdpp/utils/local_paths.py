"""Keep this machine's paths, and so the user's name, out of files that people publish."""

import os
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Any

_PLACEHOLDER = '<local>/'
_LOCAL_PATH = re.compile(r'(file:|sqlite:)?([/\\]|[A-Za-z]:[/\\]|~[\w.-]*[/\\]|\.\.[/\\])')
# A class name such as '/m/0bt9lr' is not a path.
_CLASS_KEYS = ('class_names', 'classes', 'generated_classes')


def redact_paths(config: Any) -> Any:
    """Return a copy in which each path that leaves the working directory is ``<local>/NAME``."""
    if isinstance(config, Mapping):
        return {k: v if k in _CLASS_KEYS else redact_paths(v) for k, v in config.items()}
    if isinstance(config, list | tuple):
        return type(config)(map(redact_paths, config))
    is_local_path = isinstance(config, str) and _LOCAL_PATH.match(config)
    return _format_placeholder(config) if is_local_path else config


def restore_paths(stored: Any, current: Any) -> Any:
    """Replace each redacted path by the one at its key in ``current``, if their names are equal."""
    if isinstance(stored, Mapping) and isinstance(current, Mapping):
        return {key: restore_paths(value, current.get(key)) for key, value in stored.items()}
    if isinstance(stored, list | tuple) and isinstance(current, list | tuple):
        return type(stored)((*map(restore_paths, stored, current), *stored[len(current) :]))
    is_match = isinstance(current, str) and stored == _format_placeholder(current)
    return current if is_match else stored


def describe_dataset_roots(roots: Iterable[Path]) -> dict[str, list[str]]:
    """Return the entry of a checkpoint's ``dataset`` that ``find_dataset_roots`` reads."""
    return {'root_digests': sorted(map(_compute_path_digest, roots))}


def find_dataset_roots(dataset_info: Mapping, path: str | Path) -> list[Path]:
    """Return the roots of a checkpoint's training data, as far as they could contain ``path``.

    Args:
        dataset_info: The checkpoint's ``dataset``. Up to release 0.5, it holds the paths as such.
        path: An output path.
    """
    path = Path(path).expanduser().absolute()
    digests = dataset_info.get('root_digests', ())
    candidates = {path, *path.parents, *path.resolve().parents}
    roots = [candidate for candidate in candidates if _compute_path_digest(candidate) in digests]
    return [*roots, *map(Path, dataset_info.get('roots', ()))]


def _format_placeholder(path: str) -> str:
    return _PLACEHOLDER + PureWindowsPath(path).name  # It accepts both separators.


def _compute_path_digest(path: Path) -> str:
    return sha256(os.fsencode(path.resolve())).hexdigest()
