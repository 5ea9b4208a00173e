"""Describe the conditions under which a metric is measured; see ``Scores``."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.datasets.bit_depth import ValueRange
from mmgdpp.datasets.fingerprint import compute_content_digest
from mmgdpp.utils.seeding import use_stream_seed

DIGEST_LENGTH = 16
_descriptions: WeakKeyDictionary[AnyDataset, dict[str, Any]] = WeakKeyDictionary()


def describe_real_data(dataset: AnyDataset, classes: Sequence[int] = ()) -> dict[str, Any]:
    """Return the identity and the format of the real data. Each dataset is read once.

    Args:
        dataset: The real data.
        classes: The indices of the classes that are compared, if not all are.
    """
    if dataset not in _descriptions:
        with use_stream_seed(0, 'conditions'):  # MMagic's pipelines may draw random numbers.
            channels, *sides = fetch_batch(dataset, np.arange(1)).samples.shape[1:]
        value_range = dataset.find_value_range()[1] if isinstance(dataset, ImageFolder) else None
        _descriptions[dataset] = {
            'real_data': compute_content_digest(dataset)[:DIGEST_LENGTH],
            'real_count': len(dataset),
            'size': sides[0] if len(set(sides)) == 1 else sides or None,
            'channels': channels,
            'value_range': encode_value_range(value_range) if sides else None,
        }
    is_subset = 0 < len(classes) < len(getattr(dataset, 'classes', ()))
    return _descriptions[dataset] | {'real_classes': list(classes) if is_subset else None}


def encode_value_range(value_range: ValueRange | None) -> list[float]:
    """Return the stored values of black and white. None stands for 8-bit images."""
    limits = (0, 255) if value_range is None else (value_range.low, value_range.high)
    return [int(limit) if limit % 1 == 0 else float(limit) for limit in limits]
