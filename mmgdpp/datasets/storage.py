"""One interface to the files in a directory or in a zip archive."""

import io
import os
import re
import threading
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import numpy as np

from mmgdpp.datasets.checksums import checksum_files, combine_checksum
from mmgdpp.errors import InputError

_SYSTEM_DIRECTORIES = frozenset({'__MACOSX', '@eaDir', '$RECYCLE.BIN'})
_MAX_BUFFERED_BYTES = 64 * 2**20
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800


def normalize_path(path: str) -> str:
    """Return the relative path, separated by ``/``, at which extraction would create ``path``."""
    parts = re.sub('^[A-Za-z]:/', '', path.replace('\\', '/')).split('/')
    return '/'.join(part for part in parts if part not in ('', '.', '..'))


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

    def compute_checksums(self, names: Sequence[str]) -> np.ndarray:
        """Return the checksum of each file."""
        root = os.path.realpath(self.root)
        return checksum_files([os.path.join(root, name) for name in names])


class ZipStorage:
    """The members of a zip archive, with the interface of ``DirectoryStorage``.

    If one directory contains every member, names are relative to it, so the archive of a
    directory has the same names as the directory.
    """

    def __init__(self, root: Path) -> None:
        self.root, self._hidden_count = root, 0
        try:
            self._archive = zipfile.ZipFile(cast(IO[bytes], _ForkSafeFile(root.absolute())))
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
            raise InputError(
                f'{root} is a file, but not a readable zip archive ({error}). Set `data` to a '
                'directory or a zip archive of images. Extract any other kind of archive first.'
            ) from None
        members = {}
        for info in self._archive.infolist():
            name = normalize_path(_decode_member_name(info))
            if not name or info.filename.endswith(('/', '\\')):
                continue
            if any(map(_is_hidden, name.split('/'))):
                self._hidden_count += 1
            else:
                members[name] = info
        prefix = next(iter(members), '').partition('/')[0] + '/'
        self._prefix = prefix if all(name.startswith(prefix) for name in members) else ''
        self._members = {name.removeprefix(self._prefix): info for name, info in members.items()}

    def __reduce__(self) -> tuple:
        return ZipStorage, (self.root,)  # A spawned worker reads the index again.

    def list_files(self, skipped: Counter[str]) -> Iterator[str]:
        """Yield the member names, and count the hidden members in ``skipped``."""
        skipped += Counter(hidden=self._hidden_count)
        return iter(self._members)

    def get_path(self, name: str) -> Path:
        """Return the path that messages show for a member."""
        return self.root / (self._prefix + name)

    def get_file_size(self, name: str) -> int:
        """Return the uncompressed size of a member in bytes."""
        return self._members[name].file_size

    def open_file(self, name: str) -> IO[bytes]:
        """Open a member for reading. A large member is decompressed only as far as it is read."""
        if (info := self._members.get(name)) is None:
            raise FileNotFoundError(self.get_path(name))
        try:
            member = self._archive.open(info)
            if info.file_size > _MAX_BUFFERED_BYTES:
                return member
            with member:
                return io.BytesIO(member.read(info.file_size + 1))
        except MemoryError:
            raise
        except Exception as error:  # Each decompressor raises its own types.
            cause = 'it is encrypted' if info.flag_bits & _ENCRYPTED_FLAG else error
            raise OSError(f'the archive member cannot be extracted ({cause})') from None

    def compute_checksums(self, names: Sequence[str]) -> np.ndarray:
        """Return the checksum of each member, from the archive's index."""
        members = (self._members[name] for name in names)
        return np.array([combine_checksum(info.CRC, info.file_size) for info in members])


class _ForkSafeFile(threading.local):
    """A binary file that is opened for each read, since forked workers share an open file's offset.

    Each thread has its own position.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self._path.stat().st_size if whence == os.SEEK_END else whence * self._position
        if origin + offset < 0:
            raise OSError('negative file position')
        self._position = origin + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open('rb') as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content


def _decode_member_name(info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 names without declaring them.
        with suppress(UnicodeError):
            return info.filename.encode('cp437').decode()
    return info.filename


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
