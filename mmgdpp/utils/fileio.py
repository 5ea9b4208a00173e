"""Atomic file writes."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a temporary file that is synced and renamed to ``path`` when the block succeeds.

    Args:
        path: The destination. Missing parent directories are created.
        overwrite: If False, an existing destination is kept and the new data is discarded.

    Raises:
        OSError: If writing fails. The error names ``path``, which is left unchanged.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f'.{path.name}.{os.getpid()}.partial')
    try:
        with temporary_path.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite or not path.exists():
            temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, contents: Mapping[str, object]) -> None:
    """Write ``contents`` to ``path`` atomically, as indented JSON."""
    with write_atomically(path) as file:
        file.write(json.dumps(contents, indent=2).encode() + b'\n')
