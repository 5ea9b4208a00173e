"""Make MMEngine's config merging and its Runner respect a config's ``linked`` entry.

Only the merge can tell an explicit value from an inherited one. Without the second patch,
MMEngine's Runner would ignore ``size`` and ``width``.
"""

import copy
from typing import Any

from mmengine import Config, ConfigDict
from mmengine.runner import Runner

from mmgdpp.utils.linked_settings import apply_linked_settings, remove_overridden_links


def install() -> None:
    """Wrap ``Config._merge_a_into_b`` and ``Runner.from_cfg``."""
    merge, build_runner = Config._merge_a_into_b, Runner.from_cfg.__func__

    def merge_and_unlink(overrides: dict, base: Any, allow_list_keys: bool = False) -> dict:
        merged = merge(overrides, base, allow_list_keys)
        if isinstance(base, dict) and base.get('linked') and 'linked' not in overrides:
            merged['linked'] = ConfigDict(remove_overridden_links(base['linked'], overrides))
        return merged

    def build_runner_with_links(runner_class: type[Runner], cfg: Config) -> Runner:
        if cfg.get('linked'):
            apply_linked_settings(cfg := copy.deepcopy(cfg))
        return build_runner(runner_class, cfg)

    Config._merge_a_into_b = staticmethod(merge_and_unlink)
    Runner.from_cfg = classmethod(build_runner_with_links)
