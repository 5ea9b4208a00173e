"""The disk cache of real kernels, real features and classifiers.

An entry is a SHA-256 checksum followed by the output of ``torch.save``. The cache only saves time:
a missing, corrupt or unreadable entry is recomputed, and a failed write is logged.
"""

import hashlib
import io
import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch
from platformdirs import user_cache_path

from mmgdpp.utils.fileio import write_atomically
from mmgdpp.utils.log import log_message

T = TypeVar('T')
_CHECKSUM_SIZE = hashlib.sha256().digest_size


def get_cache_directory() -> Path:
    """Return ``MMGDPP_CACHE`` if it is set, and otherwise the user's cache directory."""
    return Path(os.path.expanduser(os.environ.get('MMGDPP_CACHE') or user_cache_path('mmgdpp')))


def load_or_compute(namespace: str, key: str, compute_value: Callable[[], T]) -> T:
    """Return the value cached under ``key``, computing and storing it if there is none.

    Processes that compute one entry concurrently all receive the value that was stored first,
    since a computation on a GPU need not be deterministic.

    Args:
        namespace: The subdirectory of the cache.
        key: Text that identifies every input of ``compute_value``.
        compute_value: Returns CPU tensors and numbers, possibly in lists and dicts.
    """
    path = get_cache_directory() / namespace / hashlib.sha256(key.encode()).hexdigest()[:32]
    is_present = os.path.lexists(path)
    if (stored := _read_entry(path)) is not None:
        return stored
    value = compute_value()
    _write_entry(path, value, overwrite=is_present)
    return value if (stored := _read_entry(path)) is None else stored


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read_entry(path: Path) -> Any:
    try:
        with path.open('rb') as file:
            checksum, payload = file.read(_CHECKSUM_SIZE), file.read()
        if checksum != _compute_checksum(path, payload):
            return None
        return torch.load(io.BytesIO(payload), map_location='cpu', weights_only=True)
    except Exception:  # Includes a valid entry in a format that this torch version cannot read.
        return None


def _write_entry(path: Path, value: object, overwrite: bool) -> None:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    payload = buffer.getvalue()
    try:
        with write_atomically(path, overwrite) as file:
            file.writelines([_compute_checksum(path, payload), payload])
    except OSError as error:
        _log_write_failure(get_cache_directory(), error.strerror)


@cache  # Logs each failure once per process.
def _log_write_failure(directory: Path, cause: str) -> None:
    log_message(
        f'Cannot write to the cache {directory} ({cause}), so its entries are recomputed in each '
        'run. Set MMGDPP_CACHE to a writable directory.',
        logging.WARNING,
    )
