"""Identify a dataset by its content, so that a resumed run can detect different data.

A fingerprint holds the sample count, the class names and the digests of evenly spaced samples
(probes). A digest covers the stored bytes of a sample, so it does not depend on the dataset's
location, on ``size`` or on the decoder.
"""

import hashlib
import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import numpy as np

from mmgdpp.datasets.base import AnyDataset, BatchDataset, list_class_names
from mmgdpp.datasets.mmagic_datasets import get_sample_info, get_sample_paths, read_file
from mmgdpp.errors import InputError

PROBE_COUNT = 64
MAX_CHANGED_FRACTION = 0.25
_MAX_CANDIDATES = 32


class Probe(TypedDict):
    """One sample of a fingerprint. ``name`` is its relative path without the suffix."""

    index: int
    name: str
    digest: str


class Fingerprint(TypedDict):
    """The identity of a dataset, as plain data that a checkpoint can store."""

    sample_count: int
    class_names: list[str]
    probes: list[Probe]


def compute_fingerprint(dataset: AnyDataset) -> Fingerprint:
    """Compute the fingerprint of an mmgdpp or MMagic dataset, reading at most 64 samples."""
    indices = np.linspace(0, len(dataset) - 1, min(PROBE_COUNT, len(dataset))).round()
    probes = [
        Probe(index=index, name=_get_name(dataset, index), digest=_compute_digest(dataset, index))
        for index in map(int, indices)
    ]
    return Fingerprint(
        sample_count=len(dataset), class_names=_get_class_names(dataset), probes=probes
    )


def compare_fingerprint(
    stored: Fingerprint, dataset: AnyDataset, stored_root: str | Path | None = None
) -> list[str]:
    """Check that ``dataset`` is the data that ``stored`` was computed from.

    Args:
        stored: The fingerprint in a checkpoint.
        dataset: The dataset that the run is about to read.
        stored_root: The ``data_root`` of the stored config, to report a move.

    Returns:
        One sentence for each allowed difference: a move, another sample count, other class
        names, or a few modified or removed samples. Empty if nothing differs.

    Raises:
        InputError: More than a quarter of the probes are modified or missing.
    """
    root = getattr(dataset, 'root', None) or getattr(dataset, 'data_root', None)
    location = root or type(dataset).__name__
    modified, missing = _find_changed_probes(stored['probes'], dataset)
    changes = ' and '.join(
        f'{len(names)} of {len(stored["probes"])} checked samples {state} (such as {names[0]})'
        for names, state in ((modified, 'have different content'), (missing, 'are missing'))
        if names
    )
    if len(modified) + len(missing) > MAX_CHANGED_FRACTION * len(stored['probes']):
        raise InputError(
            f'{location} is not the dataset that this run was trained on: {changes}. It has '
            f'{len(dataset):,} samples, and the original had {stored["sample_count"]:,}. Set '
            '`data` to the original dataset.'
        )
    differences = []
    if root and stored_root:
        old_root, new_root = (Path(path).expanduser().resolve() for path in (stored_root, root))
        # A published dataset resolves data_root to a directory above or below it.
        if not (new_root.is_relative_to(old_root) or old_root.is_relative_to(new_root)):
            differences.append(f'The dataset moved from {stored_root} to {root}.')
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
    return differences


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
    content = b''
    with suppress(OSError, InputError):  # Training reports an unreadable file when it reaches it.
        if isinstance(dataset, BatchDataset):
            content = dataset.read_source_bytes(index)
        elif paths := get_sample_paths(dataset, index):
            content = read_file(paths[0])
        else:
            values = get_sample_info(dataset, index).values()
            content = b''.join(value.tobytes() for value in values if isinstance(value, np.ndarray))
    return hashlib.blake2b(content, digest_size=8).hexdigest()
