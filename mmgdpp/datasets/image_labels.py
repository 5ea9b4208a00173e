"""Derive class labels from ``dataset.json`` or from directory names."""

import json
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from mmgdpp.datasets.image_listing import normalize_name
from mmgdpp.datasets.storage import Storage
from mmgdpp.errors import InputError

_METADATA_FILE = 'dataset.json'
_TRAINING_SPLITS = frozenset({'train', 'training'})
_HELD_OUT_SPLITS = frozenset({'test', 'testing', 'val', 'valid', 'validation', 'eval', 'dev'})
_ClassKey = TypeVar('_ClassKey', int, str)


@dataclass(frozen=True)
class ImageLabels:
    """The classes of a list of images.

    Attributes:
        classes: The sorted class names; empty if the images have no labels.
        labels: The class index of each image, ``[N]``, or None.
        problem: Why there are no labels, and the remedy. Only conditional models raise it.
    """

    classes: list[str]
    labels: Tensor | None = None
    problem: str = ''


def find_split_directories(names: list[str]) -> list[str]:
    """Return the top-level directories, the training split first, if they are dataset splits."""
    directories = sorted({name.partition('/')[0] for name in names if '/' in name})
    training = [name for name in directories if name.lower() in _TRAINING_SPLITS]
    has_held_out = any(name.lower() in _HELD_OUT_SPLITS for name in directories)
    if not (training and has_held_out):
        return []
    return training + [name for name in directories if name not in training]


def find_labels(storage: Storage, names: list[str]) -> ImageLabels:
    """Label the images ``names`` from StyleGAN's ``dataset.json``, or else by directory.

    Raises:
        InputError: ``dataset.json`` is not valid JSON.
    """
    path = storage.get_path(_METADATA_FILE)
    try:
        with storage.open_file(_METADATA_FILE) as file:
            metadata = json.load(file)
    except FileNotFoundError:
        metadata = None
    except (OSError, ValueError) as error:
        raise InputError(f'Cannot read {path}: {error}. Fix or remove it.') from None
    if not isinstance(metadata, dict) or 'labels' not in metadata:
        return _find_directory_labels(storage, names)
    try:
        label_by_name = {normalize_name(name): label for name, label in metadata['labels'] or ()}
    except (TypeError, ValueError):
        return ImageLabels([], problem=f'The labels in {path} must be [file name, class] pairs.')
    labels = []
    for name in names:
        label = label_by_name.get(normalize_name(name))
        if not isinstance(label, int):
            return ImageLabels([], problem=f'{path} has no integer label for {name}. Add one.')
        labels.append(label)
    return _encode_classes(labels)


def _find_directory_labels(storage: Storage, names: list[str]) -> ImageLabels:
    splits = find_split_directories(names)
    depth = 1 if splits else 0
    # Skip enclosing directories, such as the one that extracting an archive creates.
    prefix = names[0].partition('/')[0] + '/'
    if not splits and all(name.startswith(prefix) and name.count('/') > 1 for name in names):
        inner_names = [name.removeprefix(prefix) for name in names]
        depth = 2 if find_split_directories(inner_names) else 1
    stray_names = [name for name in names if name.count('/') <= depth]
    if not stray_names:
        return _encode_classes([normalize_name(name.split('/')[depth]) for name in names])
    if len(stray_names) == len(names):
        problem = (
            f'{storage.root} has fewer than two classes. '
            'Put each image in a subdirectory named after its class.'
        )
    else:
        problem = (
            f'{storage.get_path(stray_names[0])} is outside the class directories '
            f'({len(stray_names):,} of {len(names):,} images are). Move or remove those images.'
        )
        if splits:
            problem += (
                f' For the training split alone, set `data` to {storage.get_path(splits[0])}.'
            )
    return ImageLabels([], problem=problem)


def _encode_classes(keys: list[_ClassKey]) -> ImageLabels:
    index_by_key = {key: index for index, key in enumerate(sorted(set(keys)))}
    return ImageLabels(list(map(str, index_by_key)), torch.tensor([index_by_key[k] for k in keys]))
