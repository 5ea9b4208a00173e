"""One interface to the files in a directory or in a zip archive."""

import io
import os
import struct
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

from mmgdpp.datasets.zip_index import iter_members, open_member, read_member_info
from mmgdpp.errors import InputError

_SYSTEM_DIRECTORIES = frozenset({'__MACOSX', '@eaDir', '$RECYCLE.BIN'})
_MAX_BUFFERED_BYTES = 64 * 2**20


def _is_hidden(name: str) -> bool:
    return name.startswith('.') or name in _SYSTEM_DIRECTORIES


class DirectoryStorage:
    """The files under a directory, named by relative paths with ``/`` as the separator."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def list_files(self, skipped: Counter[str]) -> Iterator[str]:
        """Yield the file names, following links, and count the other entries in ``skipped``."""
        pending = [(str(self.root), '', frozenset({os.path.realpath(self.root)}))]
        while pending:
            directory, prefix, ancestors = pending.pop()
            try:
                entries = os.scandir(directory)
            except OSError as error:
                raise InputError(f'Cannot list {directory}: {error.strerror}.') from None
            with entries:
                for entry in entries:
                    if _is_hidden(entry.name):
                        skipped['hidden'] += 1
                    elif not entry.is_dir():
                        yield prefix + entry.name
                    elif (target := os.path.realpath(entry)) in ancestors:
                        skipped['circular links'] += 1
                    else:
                        pending.append((entry.path, f'{prefix}{entry.name}/', ancestors | {target}))

    def get_path(self, name: str) -> Path:
        """Return the path that messages show for a file."""
        return self.root / name

    def get_file_size(self, name: str) -> int:
        """Return the size of a file in bytes."""
        return (self.root / name).stat().st_size

    def open_file(self, name: str) -> IO[bytes]:
        """Open a file for reading."""
        return (self.root / name).open('rb')


class ZipStorage:
    """The members of a zip archive, with the interface of ``DirectoryStorage``.

    If one directory contains every member, names are relative to it, so the archive of a
    directory has the same names as the directory.
    """

    def __init__(self, root: Path) -> None:
        self.root, self._prefix, self._hidden_count = root, '', 0
        self._record_offsets: dict[str, int] = {}
        try:
            with root.open('rb') as file:
                for name, offset in iter_members(file):
                    name = name.replace('\\', '/').removeprefix('./').lstrip('/')
                    if not name or name.endswith('/'):
                        continue
                    if any(map(_is_hidden, name.split('/'))):
                        self._hidden_count += 1
                    else:
                        self._record_offsets[name] = offset
        except (zipfile.BadZipFile, struct.error, OSError, ValueError) as error:
            raise InputError(
                f'{root} is a file, but not a readable zip archive: {error}. '
                'Set `data` to a directory or a zip archive of images.'
            ) from None
        prefix = next(iter(self._record_offsets), '').partition('/')[0] + '/'
        if all(name.startswith(prefix) for name in self._record_offsets):
            self._prefix, offsets, self._record_offsets = prefix, self._record_offsets, {}
            while offsets:
                name, offset = offsets.popitem()
                self._record_offsets[name.removeprefix(prefix)] = offset

    def list_files(self, skipped: Counter[str]) -> Iterator[str]:
        """Yield the member names, and count the hidden members in ``skipped``."""
        skipped += Counter(hidden=self._hidden_count)
        return iter(self._record_offsets)

    def get_path(self, name: str) -> Path:
        """Return the path that messages show for a member."""
        return self.root / (self._prefix + name)

    def get_file_size(self, name: str) -> int:
        """Return the uncompressed size of a member in bytes."""
        with self.root.open('rb') as file:
            return read_member_info(file, self._record_offsets[name]).file_size

    def open_file(self, name: str) -> IO[bytes]:
        """Open a member for reading. A large member is decompressed only as far as it is read."""
        if name not in self._record_offsets:
            raise FileNotFoundError(self.get_path(name))
        with ExitStack() as stack:
            file = stack.enter_context(self.root.open('rb'))
            try:
                info = read_member_info(file, self._record_offsets[name])
                member = open_member(file, info)
                if info.file_size <= _MAX_BUFFERED_BYTES:
                    return io.BytesIO(member.read(info.file_size + 1))
            except MemoryError:
                raise
            except Exception as error:  # Each decompressor raises its own types.
                raise OSError(f'the archive member cannot be extracted ({error})') from None
            stack.pop_all()
            return cast(IO[bytes], member)


Storage = DirectoryStorage | ZipStorage


def open_storage(root: Path) -> Storage:
    """Open a directory or a zip archive.

    Raises:
        InputError: ``root`` is neither.
    """
    if not root.exists():
        raise InputError(
            f'{root} does not exist. Set `data` to a directory or a zip archive of images.'
        )
    return DirectoryStorage(root) if root.is_dir() else ZipStorage(root)
