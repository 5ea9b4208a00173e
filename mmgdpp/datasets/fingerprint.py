"""Identify a dataset by its content.

The content digest covers every sample and label, and tells whether two datasets are equal. A
resumed run also accepts a dataset that grew or was repaired, so a fingerprint adds two samples of
the data, which estimate how much changed: evenly spaced probes, which have names, and the smallest
checksums, which do not depend on a sample's index. All of these cover the stored bytes, so they do
not depend on the dataset's location, on ``size`` or on the decoder.
"""

import hashlib
import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from typing import NotRequired, TypedDict

import numpy as np

from mmgdpp.datasets.base import AnyDataset, BatchDataset, get_labels, list_class_names
from mmgdpp.datasets.checksums import checksum_bytes, checksum_files
from mmgdpp.datasets.mmagic_datasets import get_sample_info, get_sample_paths, read_file
from mmgdpp.errors import InputError

PROBE_COUNT = 64
MAX_CHANGED_FRACTION = 0.25
_MAX_CANDIDATES = 32
_STORED_CHECKSUM_COUNT = 128


class Probe(TypedDict):
    """One sample of a fingerprint. ``name`` is its relative path without the suffix."""

    index: int
    name: str
    digest: str


class Fingerprint(TypedDict):
    """The identity of a dataset, as plain data that a checkpoint can store.

    Release 0.5 stored neither ``digest`` nor ``smallest_checksums``.
    """

    sample_count: int
    class_names: list[str]
    probes: list[Probe]
    digest: NotRequired[str]
    smallest_checksums: NotRequired[list[int]]


def compute_content_digest(dataset: AnyDataset) -> str:
    """Hash every sample of an mmgdpp or MMagic dataset together with its label.

    The result does not depend on file names or on the order of the samples.
    """
    return _hash_content(dataset, _compute_checksums(dataset))


def compute_fingerprint(dataset: AnyDataset) -> Fingerprint:
    """Compute the fingerprint of an mmgdpp or MMagic dataset."""
    checksums = _compute_checksums(dataset)
    indices = np.linspace(0, len(dataset) - 1, min(PROBE_COUNT, len(dataset))).round()
    probes = [
        Probe(index=index, name=_get_name(dataset, index), digest=_compute_digest(dataset, index))
        for index in map(int, indices)
    ]
    return Fingerprint(
        sample_count=len(dataset),
        class_names=_get_class_names(dataset),
        probes=probes,
        digest=_hash_content(dataset, checksums),
        smallest_checksums=np.unique(checksums)[:_STORED_CHECKSUM_COUNT].tolist(),
    )


def compare_fingerprint(stored: Fingerprint, dataset: AnyDataset) -> list[str]:
    """Check that ``dataset`` is the data that ``stored`` was computed from.

    Args:
        stored: The fingerprint in a checkpoint.
        dataset: The dataset that the run is about to read.

    Returns:
        One sentence for each allowed difference: another sample count, other class
        names, or a few modified or removed samples. Empty if nothing differs.

    Raises:
        InputError: More than a quarter of the checked samples are modified or missing.
    """
    root = getattr(dataset, 'root', None) or getattr(dataset, 'data_root', None)
    location = root or type(dataset).__name__
    modified, missing = _find_changed_probes(stored['probes'], dataset)
    changes = ' and '.join(
        f'{len(names)} of {len(stored["probes"])} checked samples {state} (such as {names[0]})'
        for names, state in ((modified, 'have different content'), (missing, 'are missing'))
        if names
    )
    is_different = len(modified) + len(missing) > MAX_CHANGED_FRACTION * len(stored['probes'])
    has_new_digest = False
    if not is_different and 'digest' in stored:
        checksums, expected = _compute_checksums(dataset), stored['smallest_checksums']
        has_new_digest = _hash_content(dataset, checksums) != stored['digest']
        absent_count = len(np.setdiff1d(expected, checksums))
        is_different = absent_count > max(1, MAX_CHANGED_FRACTION * len(expected))
        if absent_count and (is_different or not changes):
            changes = f'{absent_count} of {len(expected)} checked samples are modified or missing'
    if is_different:
        raise InputError(
            f'{location} is not the dataset that this run was trained on: {changes}. It has '
            f'{len(dataset):,} samples, and the original had {stored["sample_count"]:,}. Set '
            '`data` to the original dataset.'
        )
    differences = []
    if len(dataset) != stored['sample_count']:
        differences.append(
            f'{location} has {len(dataset):,} samples; it had {stored["sample_count"]:,}.'
        )
    if changes:
        differences.append(f'In {location}, {changes}.')
    if (class_names := _get_class_names(dataset)) != stored['class_names']:
        added = sorted(set(class_names) - set(stored['class_names']))
        removed = sorted(set(stored['class_names']) - set(class_names))
        change = f'added {added}, removed {removed}' if added or removed else 'reordered'
        differences.append(f'The class names of {location} changed: {change}.')
    elif has_new_digest and not changes and len(dataset) == stored['sample_count']:
        differences.append(f'In {location}, a few samples or their labels changed.')
    return differences


def _compute_checksums(dataset: AnyDataset) -> np.ndarray:
    if isinstance(dataset, BatchDataset):
        return dataset.compute_checksums()
    indices = range(len(dataset))
    paths = [next(iter(get_sample_paths(dataset, index)), '') for index in indices]
    # One of MMagic's datasets repeats its paths to fill a stage.
    unique_paths = list(dict.fromkeys(paths))
    if unique_paths and os.path.isfile(unique_paths[0]):
        checksum_by_path = dict(zip(unique_paths, checksum_files(unique_paths), strict=True))
        return np.array([checksum_by_path[path] for path in paths], np.int64)
    return np.array([checksum_bytes(_read_content(dataset, index)) for index in indices])


def _hash_content(dataset: AnyDataset, checksums: np.ndarray) -> str:
    labels = get_labels(dataset)
    columns = np.stack([checksums, np.zeros_like(checksums) if labels is None else labels])
    digest = hashlib.sha256(ascii([] if labels is None else _get_class_names(dataset)).encode())
    digest.update(columns[:, np.lexsort(columns)].astype('<i8').tobytes())
    return digest.hexdigest()[:32]


def _find_changed_probes(probes: list[Probe], dataset: AnyDataset) -> tuple[list[str], list[str]]:
    """Return the names of the modified probes and of the missing probes."""
    displaced = [
        probe
        for probe in probes
        if probe['index'] >= len(dataset)
        or _compute_digest(dataset, probe['index']) != probe['digest']
    ]
    if not displaced:
        return [], []
    # Search by base name, which survives inserted files and renamed directories.
    base_names = {probe['name'].rpartition('/')[2] for probe in displaced}
    indices_by_base_name: dict[str, dict[str, int]] = defaultdict(dict)
    for index in range(len(dataset)):
        name = _get_name(dataset, index)
        if (base_name := name.rpartition('/')[2]) in base_names:
            indices_by_base_name[base_name].setdefault(name, index)
    modified: list[str] = []
    missing: list[str] = []
    for probe in displaced:
        indices = indices_by_base_name[probe['name'].rpartition('/')[2]]
        candidates = sorted(indices, key=probe['name'].__ne__)[:_MAX_CANDIDATES]
        if all(_compute_digest(dataset, indices[name]) != probe['digest'] for name in candidates):
            (modified if probe['name'] in indices else missing).append(probe['name'])
    return modified, missing


def _get_class_names(dataset: AnyDataset) -> list[str]:
    return [str(name) for name in list_class_names(dataset)]


def _get_name(dataset: AnyDataset, index: int) -> str:
    if isinstance(dataset, BatchDataset):
        name = dataset.get_sample_name(index)
    elif paths := get_sample_paths(dataset, index):
        root = str(getattr(dataset, 'data_root', None) or os.path.dirname(paths[0]))
        name = paths[0].removeprefix(root).replace(os.sep, '/').lstrip('/')
    else:
        name = str(index)
    name = name.encode(errors='replace').decode()  # A file name need not be valid Unicode.
    return unicodedata.normalize('NFC', os.path.splitext(name)[0])


def _compute_digest(dataset: AnyDataset, index: int) -> str:
    return hashlib.blake2b(_read_content(dataset, index), digest_size=8).hexdigest()


def _read_content(dataset: AnyDataset, index: int) -> bytes:
    with suppress(OSError, InputError):  # Training reports an unreadable file when it reaches it.
        if isinstance(dataset, BatchDataset):
            return dataset.read_source_bytes(index)
        if paths := get_sample_paths(dataset, index):
            return read_file(paths[0])
        values = get_sample_info(dataset, index).values()
        return b''.join(value.tobytes() for value in values if isinstance(value, np.ndarray))
    return b''
