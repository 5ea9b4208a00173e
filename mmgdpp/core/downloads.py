"""Local paths of published weights files: from the cache if it is intact, otherwise downloaded.

The files stay in the caches of the Hugging Face Hub and of ``torch.hub``, which other programs
share. A cached file needs no network, and an unwritable cache is replaced by a temporary one.
"""

import hashlib
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.error import URLError

import torch

from mmgdpp.errors import WeightsUnavailableError

TIMEOUT_SECONDS = 10.0  # The longest wait for a connection, or for further data.
_PROBE_SIZE = 2**16


def fetch_hub_file(repository: str, *filenames: str) -> Path:
    """Return the path of a file of a Hugging Face Hub repository.

    Args:
        repository: ``owner/name``, or ``owner/name@revision``.
        *filenames: Equivalent files, in order of preference. The repository need not have all.

    Raises:
        WeightsUnavailableError: If none is cached and the download fails.
    """
    import huggingface_hub as hub

    repo_id, _, revision = repository.partition('@')
    options: dict[str, Any] = {'repo_id': repo_id, 'revision': revision or None}
    is_corrupt = False
    for filename in filenames:
        if isinstance(cached := hub.try_to_load_from_cache(filename=filename, **options), str):
            if _is_intact(Path(cached), _get_blob_checksum(Path(cached))):
                return Path(cached)
            is_corrupt = True
    for filename in filenames:
        url = hub.hf_hub_url(filename=filename, **options)
        if _probe_hub_url(url, is_required=filename == filenames[-1]):
            break
    with _explain_download_failure(url):
        try:
            path = hub.hf_hub_download(filename=filename, force_download=is_corrupt, **options)
        except OSError:
            directory = _get_temporary_cache().name
            path = hub.hf_hub_download(filename=filename, cache_dir=directory, **options)
    return Path(path)


def _probe_hub_url(url: str, is_required: bool) -> bool:
    """Return whether a file exists. The Hub client would retry a dead server for minutes."""
    import huggingface_hub as hub
    from huggingface_hub.utils import build_hf_headers

    with (
        _explain_download_failure(url),
        hub.get_session().stream(
            'GET', url, headers=build_hf_headers(), timeout=TIMEOUT_SECONDS, follow_redirects=True
        ) as response,
    ):
        if response.status_code == HTTPStatus.NOT_FOUND and not is_required:
            return False
        next(response.raise_for_status().iter_bytes(_PROBE_SIZE), None)
    return True


def fetch_url(url: str) -> Path:
    """Return the path of a ``torch.hub`` file. A name like ``*-6726825d.pth`` holds its checksum.

    Raises:
        WeightsUnavailableError: If the file is not cached and the download fails.
    """
    path = Path(torch.hub.get_dir(), 'checkpoints', url.rpartition('/')[2])
    checksum = match[1] if (match := re.search(r'-([0-9a-f]{8,})\.', path.name)) else ''
    if _is_intact(path, checksum):
        return path
    with _explain_download_failure(url), use_socket_timeout():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), checksum, progress=False)
        except (URLError, TimeoutError):
            raise
        except OSError:
            path = Path(_get_temporary_cache().name, path.name)
            torch.hub.download_url_to_file(url, str(path), checksum, progress=False)
    return path


@contextmanager
def use_socket_timeout() -> Iterator[None]:
    """Apply ``TIMEOUT_SECONDS`` to the downloads of ``torch.hub``, which sets no timeout."""
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    try:
        yield
    finally:
        socket.setdefaulttimeout(previous_timeout)


def _get_blob_checksum(path: Path) -> str:
    """The Hub's cache links each large file to a blob that is named by its SHA-256."""
    name = os.path.basename(os.readlink(path)) if path.is_symlink() else ''
    return name if re.fullmatch('[0-9a-f]{64}', name) else ''


def _is_intact(path: Path, checksum_prefix: str) -> bool:
    try:
        with path.open('rb') as file:
            return hashlib.file_digest(file, 'sha256').hexdigest().startswith(checksum_prefix)
    except OSError:
        return False


@cache
def _get_temporary_cache() -> TemporaryDirectory:
    """Create a directory that is deleted when the process exits."""
    return TemporaryDirectory(prefix='mmgdpp-')


@contextmanager
def _explain_download_failure(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each HTTP client has its own exception types.
        cause = f'{type(error).__name__}: {error}'.splitlines()[0]
        raise WeightsUnavailableError(
            f'Cannot download {url} ({cause}). Without a network, download that file on another '
            'machine and pass it as `weights`.'
        ) from error
