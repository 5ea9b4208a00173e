"""The comparison of runs' settings, which resuming, ``compare`` and the report share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mmgdpp.utils.nested import flatten_config

# The seed, and keys that cannot change a run's results or show in the keys that they set.
_IGNORED_KEYS = (
    'baseline',
    'default_hooks.logger',
    'experiment_name',
    'launcher',
    'linked',
    'log_level',
    'log_processor',
    'model_wrapper_cfg',
    'randomness.diff_rank_seed',
    'randomness.seed',
    'resume',
    'visualizer',
    'work_dir',
)
# The same for names at any depth.
_IGNORED_NAMES = frozenset(
    '_scope_ cache_gb num_workers persistent_workers pin_memory prefetch_factor'.split()
)
_DATA_LOCATION_NAMES = frozenset(('data_root', 'data_roots'))
_PATH_NAMES = _DATA_LOCATION_NAMES | {'load_from', 'weights'}


def find_differing_settings(configs: Sequence[Mapping]) -> dict[str, list[Any]]:
    """Return each config's value for every dotted key on which ``configs`` disagree.

    An omitted key equals None, a tuple equals a list, and two paths are equal if they resolve to
    the same location. The seed and the settings of logging and data loading are ignored.
    """
    normalized, given = list(map(normalize_settings, configs)), list(map(flatten_config, configs))
    return {
        key: [each.get(key) for each in given]
        for key in sorted(set().union(*normalized))
        if any(each.get(key) != normalized[0].get(key) for each in normalized)
    }


def normalize_settings(config: Mapping) -> dict[str, Any]:
    """Map the dotted key of each compared setting to the value by which it is compared."""
    return {
        key: _normalize_value(key, value)
        for key, value in flatten_config(config).items()
        if value is not None and _affects_results(key)
    }


def describe_change(key: str, old: object, new: object) -> str:
    """Describe a setting that differs from that of a stored run."""
    return f'{key} is {new!r}, but the run used {old!r}'


def has_prefix(key: str, prefixes: Iterable[str], parent: str = '') -> bool:
    """Return whether a dotted key equals or lies below ``parent`` plus one of ``prefixes``."""
    return any(f'{key}.'.startswith(f'{parent}{prefix}.') for prefix in prefixes)


def is_data_location(key: str) -> bool:
    """Return whether a dotted key holds the path of a dataset."""
    return not _DATA_LOCATION_NAMES.isdisjoint(key.split('.'))


def _affects_results(key: str) -> bool:
    return not has_prefix(key, _IGNORED_KEYS) and key.rpartition('.')[2] not in _IGNORED_NAMES


def _normalize_value(key: str, value: object) -> object:
    if value and isinstance(value, str) and not _PATH_NAMES.isdisjoint(key.split('.')):
        return os.path.realpath(os.path.expanduser(value))
    return value
