"""The paths that a dataset config reads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmagic.registry import DATASETS

from mmgdpp.datasets.base import BatchDataset
from mmgdpp.utils.components import find_class, has_subclass_type


def get_dataset_roots(dataset_cfg: Mapping[str, Any]) -> list[Path]:
    """Return the directories or archives that a dataset reads, without building it.

    Args:
        dataset_cfg: The config of an mmgdpp or MMagic dataset, or of a dataset wrapper.

    Returns:
        The paths, which need not exist. Empty for generated data or an unset ``data_root``.
    """
    if 'dataset' in dataset_cfg:
        return get_dataset_roots(dataset_cfg['dataset'])
    if 'datasets' in dataset_cfg:
        return [root for cfg in dataset_cfg['datasets'] for root in get_dataset_roots(cfg)]
    if has_subclass_type(dataset_cfg, DATASETS, BatchDataset):
        return find_class(dataset_cfg, DATASETS).get_roots(dataset_cfg)
    if 'data_roots' in dataset_cfg:
        return [Path(root).expanduser() for root in dataset_cfg['data_roots'].values() if root]
    data_root, prefixes = dataset_cfg.get('data_root') or '', dataset_cfg.get('data_prefix') or ''
    prefixes = prefixes.values() if isinstance(prefixes, Mapping) else [prefixes]
    return [Path(data_root, prefix).expanduser() for prefix in prefixes if data_root or prefix]
