"""The samples in a ``.npy`` or ``.npz`` file."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from mmgdpp.datasets.checksums import checksum_bytes
from mmgdpp.errors import InputError
from mmgdpp.evaluation.class_measures import match_labels
from mmgdpp.evaluation.sources.base import ArraySource

_SAMPLE_NAMES = ('images', 'samples', 'points', 'arr_0')
_LABEL_NAMES = ('labels', 'arr_1')  # The second is that of np.savez(path, images, labels).
_CLASS_NAMES = 'class_names'


class NumpySource(ArraySource):
    """A NumPy file. It is memory-mapped for each read, so memory does not grow with its size.

    A ``.npz`` file holds the samples as ``images``, ``samples``, ``points``, ``arr_0`` or its only
    other array. It may hold ``labels``, and the ``class_names`` that they index.

    Raises:
        InputError: If the file is corrupt, or its arrays are not as described.
    """

    def __init__(self, path: Path) -> None:
        self.root = self._array_path = path
        arrays = self._extract_archive() if path.suffix.lower() == '.npz' else {}
        array = self._open_array()
        super().__init__(path, array.shape, array.dtype)
        self._has_class_names = True
        if (labels := arrays.get('labels')) is not None:
            self._set_labels(labels, arrays.get(_CLASS_NAMES))
        elif (labels := arrays.get('arr_1')) is not None and labels.shape == (len(self),):
            self._set_labels(labels, None)

    def read_raw(self, indices: np.ndarray) -> np.ndarray:
        return self._open_array()[indices]

    def compute_checksums(self) -> np.ndarray:
        chunks = map(self._read_finite, self._list_scan_batches())
        return np.array([checksum_bytes(row.tobytes()) for chunk in chunks for row in chunk])

    def match_labels(self, real_class_names: Sequence[str]) -> Tensor | None:
        """Integer labels are names if the real data has all those names, and otherwise indices."""
        if self.labels is None or self._has_class_names or {*self.classes} <= {*real_class_names}:
            return super().match_labels(real_class_names)
        indices = torch.tensor(list(map(int, self.classes)))[self.labels]
        return match_labels(indices, (), real_class_names)

    def _open_array(self) -> np.ndarray:
        with self._report_format_errors():
            return np.lib.format.open_memmap(self._array_path, mode='r')

    def _extract_archive(self) -> dict[str, np.ndarray]:
        """Copy the samples to a temporary ``.npy`` file, and return the arrays about classes."""
        with self._report_format_errors(), zipfile.ZipFile(self.root) as archive:
            members = {name.removesuffix('.npy'): name for name in archive.namelist()}
            class_members = members.keys() & {*_LABEL_NAMES, _CLASS_NAMES}
            names = [x for x in _SAMPLE_NAMES if x in members] or [*members.keys() - class_members]
            if len(names) != 1:
                raise InputError(
                    f'{self.root} has the arrays {sorted(members)}, so its samples are ambiguous. '
                    'Save it with np.savez(path, images=..., labels=...).'
                )
            self._directory = TemporaryDirectory()
            self._array_path = Path(self._directory.name, 'samples.npy')
            with archive.open(members[names[0]]) as source, self._array_path.open('wb') as copy:
                shutil.copyfileobj(source, copy)
            return {x: np.lib.format.read_array(archive.open(members[x])) for x in class_members}

    def _set_labels(self, labels: np.ndarray, class_names: np.ndarray | None) -> None:
        if labels.shape == (len(self), 1):
            labels = labels[:, 0]
        is_whole = labels.dtype.kind in 'biuf' and bool((labels.astype(float) % 1 == 0).all())
        if labels.shape != (len(self),) or not (is_whole or labels.dtype.kind in 'SU'):
            raise InputError(
                f'The labels in {self.root} have shape {list(labels.shape)} and dtype '
                f'{labels.dtype}. Save one integer or name for each of its {len(self):,} samples.'
            )
        indices = labels.astype(np.int64) if is_whole else labels
        if class_names is None or not is_whole:
            class_names, indices = np.unique(indices, return_inverse=True)
            self._has_class_names = not is_whole
        elif indices.min() < 0 or indices.max() >= class_names.size:
            raise InputError(
                f'The labels in {self.root} must index its {class_names.size} class_names, got '
                f'values from {indices.min()} to {indices.max()}.'
            )
        names = class_names.ravel().tolist()
        self.classes = [x.decode(errors='replace') if type(x) is bytes else str(x) for x in names]
        self.labels = torch.from_numpy(indices)

    @contextmanager
    def _report_format_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            suffix = self.root.suffix
            raise InputError(f'{self.root} is not a numeric {suffix} array: {error}') from None
