"""Derive class labels from StyleGAN's ``dataset.json`` or from directory names.

Only the relative names of the images matter, so a directory and an archive have the same labels.
"""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mmgdpp.datasets.image_listing import normalize_name
from mmgdpp.datasets.storage import Storage, normalize_path
from mmgdpp.errors import InputError

_METADATA_FILE = 'dataset.json'
# A split's keyword as a separate word, as in training_set, seg_train, val2017 and TestImages.
_SPLIT_KEYWORD = re.compile(
    r'(?<![A-Za-z])(?i:(?P<training>train(?:ing)?)|test(?:ing)?|val(?:id(?:ation)?)?|eval|dev)'
    r'(?i:set|data)?(?![a-z])'
)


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


class _NoLabelsError(Exception):
    """The images have no unambiguous classes. The message becomes ``ImageLabels.problem``."""


def find_labels(storage: Storage, names: list[str]) -> ImageLabels:
    """Label the images ``names`` from StyleGAN's ``dataset.json``, or else by directory.

    Raises:
        InputError: ``dataset.json`` is not valid JSON.
    """
    splits = find_split_directories(names)
    try:
        keys = _find_metadata_labels(storage, names, splits)
        keys = keys or _find_directory_labels(storage, names, splits)
    except _NoLabelsError as error:
        return ImageLabels([], problem=str(error))
    index_by_key = {key: index for index, key in enumerate(sorted(set(keys)))}
    return ImageLabels(list(map(str, index_by_key)), torch.tensor([index_by_key[k] for k in keys]))


def find_split_directories(names: list[str]) -> list[str]:
    """Return the outermost sibling directories, the training split first, if they are splits.

    They are if a training and a held-out name differ only in the keyword, or if every name has a
    keyword and one is held out. ``train`` beside ``car`` is thus a class.
    """
    prefix = _find_common_directory(names)
    directories = sorted(_list_subdirectories(names, prefix))
    training, held_out = {}, {}
    for directory in directories:
        if match := _SPLIT_KEYWORD.search(directory):
            remainder = (directory[: match.start()] + directory[match.end() :]).lower()
            (training if match['training'] else held_out)[directory] = remainder
    has_pair = not set(training.values()).isdisjoint(held_out.values())
    if not (has_pair or (held_out and len(training) + len(held_out) == len(directories) > 1)):
        return []
    return [f'{prefix}{name}/' for name in sorted(directories, key=lambda x: x not in training)]


def _find_common_directory(names: Sequence[str]) -> str:
    """Return the deepest directory that contains all ``names``: ``''`` or a name ending in /."""
    prefix = os.path.commonprefix(names)  # noqa: RUF071  (the next line cuts it at a separator)
    return prefix[: prefix.rfind('/') + 1]


def _list_subdirectories(names: Collection[str], prefix: str = '') -> set[str]:
    parts = (name[len(prefix) :].partition('/') for name in names)
    return {directory for directory, separator, _ in parts if separator}


def _find_metadata_labels(storage: Storage, names: list[str], splits: list[str]) -> list:
    """Return the labels in the innermost enclosing ``dataset.json``, or in those of the splits."""
    parts = _find_common_directory(names).split('/')
    enclosing = ['/'.join([*parts[:depth], '']) for depth in reversed(range(len(parts)))]
    for directories in (*([directory] for directory in enclosing), splits):
        tables = {directory: _read_metadata(storage, directory) for directory in directories}
        if any(table is not None for table in tables.values()):
            break
    else:
        return []
    labels = []
    for name in names:
        directory = next((directory for directory in tables if name.startswith(directory)), '')
        relative_name = name.removeprefix(directory)
        if (label := (tables.get(directory) or {}).get(normalize_name(relative_name))) is None:
            path = storage.get_path(directory + _METADATA_FILE)
            raise _NoLabelsError(f'{path} has no label for {relative_name}. Add one.')
        labels.append(label)
    if all(isinstance(label, int) for label in labels):
        return labels
    class_names = list(map(str, labels))
    _check_spellings(storage, class_names)
    return class_names


def _read_metadata(storage: Storage, directory: str) -> dict[str, int | str] | None:
    """Return the label of each file that a directory's ``dataset.json`` lists, if it has one."""
    path = storage.get_path(directory + _METADATA_FILE)
    try:
        with storage.open_file(directory + _METADATA_FILE) as file:
            metadata = json.load(file)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f'Cannot read {path} as UTF-8 JSON: {error}. Fix or remove it.') from None
    if not isinstance(metadata, dict) or 'labels' not in metadata:
        return None
    entries = metadata['labels'] or []
    label_by_name: dict[str, int | str] = {}
    for entry in list(entries.items()) if isinstance(entries, dict) else _as_list(entries):
        match entry:
            case [str(name), value] if (label := _parse_label(value)) is not None:
                if label_by_name.setdefault(normalize_name(normalize_path(name)), label) != label:
                    raise _NoLabelsError(f'{path} has two labels for {name}. Remove one.')
            case _:
                raise _NoLabelsError(
                    f'The labels in {path} must be [file name, class] pairs, with an integer or a '
                    f'name as the class, got {json.dumps(entry)[:100]}.'
                )
    return label_by_name


def _as_list(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _parse_label(value: object) -> int | str | None:
    """Return a class index or name. Scripts and spreadsheets also write 3 as 3.0 or "3"."""
    if isinstance(value, str):
        value = normalize_name(value.strip())
        if re.search(r'[\x00-\x1f]', value):
            return None
        return int(value) if re.fullmatch(r'-?[0-9]{1,18}', value) else value or None
    return int(value) if isinstance(value, int | float) and value % 1 == 0 else None


def _find_directory_labels(storage: Storage, names: list[str], splits: list[str]) -> list[str]:
    # Each name is split into the directory above the class directories and the remainder.
    prefix = _find_common_directory(names)
    parents = [prefix] * len(names)
    if splits:
        parents = [_find_split(name, prefix) for name in names]
        inner_prefix = _find_common_directory(list(map(str.removeprefix, names, parents)))
        parents = [parent + inner_prefix for parent in parents]
    remainders = list(map(normalize_name, map(str.removeprefix, names, parents)))
    remedy = (
        f' For the training split alone, set `data` to {_locate(storage, splits[0])}.'
        if splits
        else ''
    )
    stray_names = [name for name, rest in zip(names, remainders, strict=True) if '/' not in rest]
    if len(stray_names) == len(names):
        found = f', only the splits {", ".join(splits)}' if splits else ''
        raise _NoLabelsError(
            f'{storage.root} has fewer than two classes{found}. '
            'Put each image in a subdirectory named after its class.'
        )
    if stray_names:
        raise _NoLabelsError(
            f'{storage.get_path(stray_names[0])} is outside the class directories '
            f'({len(stray_names):,} of {len(names):,} images are). Move or remove those '
            f'images.{remedy}'
        )
    labels = [remainder.partition('/')[0] for remainder in remainders]
    _check_no_nested_copy(storage, parents, remainders)
    if splits:
        _check_spellings(storage, labels)
        _check_splits_share_classes(storage, parents, labels, splits, remedy)
    return labels


def _find_split(name: str, prefix: str) -> str:
    """Return the split directory of ``name``. Extraction often doubles it, as in train/train/."""
    directories = name.removeprefix(prefix).split('/')[:-1]
    depth = 2 if len(directories) > 2 and directories[0] == directories[1] else 1
    return prefix + '/'.join([*directories[:depth], ''])


def _locate(storage: Storage, directory: str) -> str:
    path = storage.get_path(directory)
    return str(path) if storage.root.is_dir() else f'an extracted copy of {path}'


def _check_spellings(storage: Storage, labels: list[str]) -> None:
    """Reject class names such as ``Rose`` and ``rose``. Single letters may differ in case."""
    spellings: dict[str, str] = {}
    for label in sorted(set(labels)):
        key = unicodedata.normalize('NFKC', label).casefold().strip(' .')
        if len(key) > 1 and spellings.setdefault(key, label) != label:
            raise _NoLabelsError(
                f'{storage.root} has the classes {spellings[key]!r} and {label!r}. Spell them '
                'alike if they are one class, and otherwise give them distinct names.'
            )


def _check_no_nested_copy(storage: Storage, parents: list[str], remainders: list[str]) -> None:
    """Reject a class directory that contains directories named after the other classes."""
    classes = _list_subdirectories(remainders)
    nested_classes = defaultdict(set)
    for parent, remainder in zip(parents, remainders, strict=True):
        label, *directories, _ = remainder.split('/')
        if directories and (names := classes.intersection(directories) - {label}):
            nested_classes[parent + label] |= names
    for directory, names in nested_classes.items():
        if len(names) > max(1, len(classes) // 2 - 1):
            raise _NoLabelsError(
                f'{storage.get_path(directory)} is not a class: it contains the class directories '
                f'{", ".join(sorted(names)[:5])} again. Remove it if it is a copy, or merge it '
                'into the directories beside it.'
            )


def _check_splits_share_classes(
    storage: Storage, parents: list[str], labels: list[str], splits: list[str], remedy: str
) -> None:
    """Reject a split whose subdirectories are not classes, as in test/unknown/."""
    classes_by_parent = defaultdict(set)
    for parent, label in zip(parents, labels, strict=True):
        classes_by_parent[parent].add(label)
    first, *others = sorted(classes_by_parent, key=lambda parent: not parent.startswith(splits[0]))
    for parent in others:
        if classes_by_parent[parent].isdisjoint(classes_by_parent[first]):
            raise _NoLabelsError(
                f'{storage.get_path(parent)} has none of the class directories of '
                f'{storage.get_path(first)}, but {min(classes_by_parent[parent])}.{remedy}'
            )
