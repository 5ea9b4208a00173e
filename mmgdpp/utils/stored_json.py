"""Read the JSON files that mmgdpp writes to a work directory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmgdpp.errors import InputError


@contextmanager
def open_json(path: Path) -> Iterator[dict]:
    """Yield a JSON file's contents. Invalid JSON, or a missing field, raises ``InputError``."""
    try:
        yield json.loads(path.read_bytes())
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f'{path} is corrupt. Restore it, or move that file away.') from error
