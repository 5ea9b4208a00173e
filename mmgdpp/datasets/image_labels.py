"""Derive class labels from StyleGAN's ``dataset.json`` or from directory names.

Only the relative names of the images matter, so a directory and an archive have the same labels.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mmgdpp.datasets.directory_labels import (
    NoLabelsError,
    find_directory_labels,
    find_split_directories,
)
from mmgdpp.datasets.metadata_labels import find_metadata_labels
from mmgdpp.datasets.storage import Storage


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


def find_labels(storage: Storage, names: list[str]) -> ImageLabels:
    """Label the images ``names`` from StyleGAN's ``dataset.json``, or else by directory.

    Raises:
        InputError: ``dataset.json`` is not valid JSON.
    """
    splits = find_split_directories(names)
    try:
        keys = find_metadata_labels(storage, names, splits)
        keys = keys or find_directory_labels(storage, names, splits)
    except NoLabelsError as error:
        return ImageLabels([], problem=str(error))
    index_by_key = {key: index for index, key in enumerate(sorted(set(keys)))}
    return ImageLabels(list(map(str, index_by_key)), torch.tensor([index_by_key[k] for k in keys]))
