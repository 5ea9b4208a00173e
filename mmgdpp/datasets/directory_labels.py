"""Derive class labels from directory names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from mmgdpp.datasets.image_listing import normalize_name
from mmgdpp.datasets.storage import Storage

# A split's keyword as a separate word, as in training_set, seg_train, val2017 and TestImages.
_SPLIT_KEYWORD = re.compile(
    r'(?<![A-Za-z])(?i:(?P<training>train(?:ing)?)|test(?:ing)?|val(?:id(?:ation)?)?|eval|dev)'
    r'(?i:set|data)?(?![a-z])'
)


class NoLabelsError(Exception):
    """The images have no unambiguous classes. The message becomes ``ImageLabels.problem``."""


def find_split_directories(names: list[str]) -> list[str]:
    """Return the outermost sibling directories, the training split first, if they are splits.

    They are if a training and a held-out name differ only in the keyword, or if every name has a
    keyword and one is held out. ``train`` beside ``car`` is thus a class.
    """
    prefix = find_common_directory(names)
    directories = sorted(_list_subdirectories(names, prefix))
    training: dict[str, str] = {}
    held_out: dict[str, str] = {}
    for directory in directories:
        if match := _SPLIT_KEYWORD.search(directory):
            remainder = (directory[: match.start()] + directory[match.end() :]).lower()
            (training if match['training'] else held_out)[directory] = remainder
    has_pair = not set(training.values()).isdisjoint(held_out.values())
    if not (has_pair or (held_out and len(training) + len(held_out) == len(directories) > 1)):
        return []
    return [f'{prefix}{name}/' for name in sorted(directories, key=lambda x: x not in training)]


def find_common_directory(names: Sequence[str]) -> str:
    """Return the deepest directory that contains all ``names``: ``''`` or a name ending in /."""
    prefix = os.path.commonprefix(names)  # noqa: RUF071  (the next line cuts it at a separator)
    return prefix[: prefix.rfind('/') + 1]


def _list_subdirectories(names: Collection[str], prefix: str = '') -> set[str]:
    parts = (name[len(prefix) :].partition('/') for name in names)
    return {directory for directory, separator, _ in parts if separator}


def find_directory_labels(storage: Storage, names: list[str], splits: list[str]) -> list[str]:
    """Return the class directory of each image, below any enclosing and split directories."""
    # Each name is split into the directory above the class directories and the remainder.
    prefix = find_common_directory(names)
    parents = [prefix] * len(names)
    if splits:
        parents = [_find_split(name, prefix) for name in names]
        inner_prefix = find_common_directory(list(map(str.removeprefix, names, parents)))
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
        raise NoLabelsError(
            f'{storage.root} has fewer than two classes{found}. '
            'Put each image in a subdirectory named after its class.'
        )
    if stray_names:
        raise NoLabelsError(
            f'{storage.get_path(stray_names[0])} is outside the class directories '
            f'({len(stray_names):,} of {len(names):,} images are). Move or remove those '
            f'images.{remedy}'
        )
    labels = [remainder.partition('/')[0] for remainder in remainders]
    _check_no_nested_copy(storage, parents, remainders)
    if splits:
        check_spellings(storage, labels)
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


def check_spellings(storage: Storage, labels: list[str]) -> None:
    """Reject class names such as ``Rose`` and ``rose``. Single letters may differ in case."""
    spellings: dict[str, str] = {}
    for label in sorted(set(labels)):
        key = unicodedata.normalize('NFKC', label).casefold().strip(' .')
        if len(key) > 1 and spellings.setdefault(key, label) != label:
            raise NoLabelsError(
                f'{storage.root} has the classes {spellings[key]!r} and {label!r}. Spell them '
                'alike if they are one class, and otherwise give them distinct names.'
            )


def _check_no_nested_copy(storage: Storage, parents: list[str], remainders: list[str]) -> None:
    """Reject a class directory that contains directories named after the other classes."""
    classes = _list_subdirectories(remainders)
    nested_classes: dict[str, set[str]] = defaultdict(set)
    for parent, remainder in zip(parents, remainders, strict=True):
        label, *directories, _ = remainder.split('/')
        if directories and (names := classes.intersection(directories) - {label}):
            nested_classes[parent + label] |= names
    for directory, names in nested_classes.items():
        if len(names) > max(1, len(classes) // 2 - 1):
            raise NoLabelsError(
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
            raise NoLabelsError(
                f'{storage.get_path(parent)} has none of the class directories of '
                f'{storage.get_path(first)}, but {min(classes_by_parent[parent])}.{remedy}'
            )
