"""The comparison of two configs, extended with the defaults of the classes that they build."""

import copy
from collections.abc import Mapping
from typing import Any

from mmagic.registry import DATASETS, MODELS
from mmengine import Config

from mmgdpp.engine.config.gdpp_features import add_stored_features
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.config.signatures import get_default_value
from mmgdpp.utils.checkpoint import to_serializable
from mmgdpp.utils.nested import get_nested
from mmgdpp.utils.run_settings import find_differing_settings


def find_changed_settings(old: Mapping, new: Mapping) -> dict[str, list[Any]]:
    """Return the old and new value of each key for which ``find_differing_settings`` does.

    For a model or dataset, an omitted key equals the default of its constructor.
    """
    return {
        key: values
        for key, values in find_differing_settings([old, new]).items()
        if not _is_explicit_default(key, old, new)
    }


def upgrade_stored_config(config: dict) -> dict:
    """Return a config that any release has stored as this release resolves it, as plain data."""
    add_stored_features(config := copy.deepcopy(config))
    return to_serializable(resolve_config(Config(config), validate=False).to_dict())


def _is_explicit_default(key: str, old: Mapping, new: Mapping) -> bool:
    parent_key, _, name = key.rpartition('.')
    parents = [get_nested(config, parent_key, {}) for config in (old, new)]
    explicit_values = [
        parent[name] for parent in parents if isinstance(parent, Mapping) and name in parent
    ]
    kind = get_nested(parents[1], 'type')
    if len(explicit_values) != 1 or not isinstance(kind, str):
        return False
    cls = (DATASETS if parent_key.endswith('dataset') else MODELS).get(kind)
    return isinstance(cls, type) and get_default_value(cls, name) == explicit_values[0]
