"""Checksums of whole files and samples.

A checksum combines the CRC-32 and the size, because a zip archive stores both for each member: an
archive is identified without decompression, and equals its extracted directory.
"""

import os
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import torch
from tqdm import tqdm

from mmgdpp.core.distributed import get_rank
from mmgdpp.utils.disk_cache import load_or_compute

_BLOCK_SIZE = 2**20
_THREAD_COUNT = 8
_MAX_TASK_COUNT = 256
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9  # That of FAT, the coarsest in use.


def combine_checksum(crc: int, byte_count: int) -> int:
    """Return a checksum as a non-negative 64-bit integer, with the CRC in the high bits."""
    return crc << 31 | byte_count % 2**31


def checksum_bytes(content: bytes) -> int:
    """Return the checksum of ``content``."""
    return combine_checksum(zlib.crc32(content), len(content))


def checksum_files(paths: Sequence[str]) -> np.ndarray:
    """Return the checksum of each file, or 0 for one that cannot be read.

    The result is cached on disk under the files' paths, sizes and timestamps, so unchanged files
    are read only once.
    """
    deadline = time.time_ns() - _TIMESTAMP_RESOLUTION_NS
    metadata = np.zeros((len(paths), 3), np.int64)
    for index, path in enumerate(paths):
        with suppress(OSError, OverflowError):
            status = os.stat(path)
            metadata[index] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    # A later write to a file this recent might leave its timestamps unchanged.
    if not len(paths) or metadata[:, 2].max() > deadline:
        return _read_checksums(paths).numpy()
    key = f'{list(map(os.path.abspath, paths))!a} {metadata.tobytes().hex()}'
    return load_or_compute('checksums', key, lambda: _read_checksums(paths)).numpy()


def _read_checksums(paths: Sequence[str]) -> torch.Tensor:
    task_size = max(1, len(paths) // _MAX_TASK_COUNT)
    tasks = (paths[start : start + task_size] for start in range(0, len(paths), task_size))
    checksums: list[int] = []
    disable = True if get_rank() else None
    with (
        ThreadPoolExecutor(_THREAD_COUNT) as pool,
        tqdm(desc='Checksums', total=len(paths), leave=False, delay=1, disable=disable) as progress,
    ):
        for results in pool.map(lambda task: list(map(_checksum_file, task)), tasks):
            checksums += results
            progress.update(len(results))
    return torch.tensor(checksums, dtype=torch.int64)


def _checksum_file(path: str) -> int:
    crc = byte_count = 0
    # Training reports an unreadable file when it reaches it.
    with suppress(OSError), open(path, 'rb', buffering=0) as file:
        while block := file.read(_BLOCK_SIZE):
            crc, byte_count = zlib.crc32(block, crc), byte_count + len(block)
    return combine_checksum(crc, byte_count)
