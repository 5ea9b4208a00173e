"""Make MMEngine's Runner assign ``size``, ``width`` and other linked settings."""

import copy

from mmengine import Config
from mmengine.runner import Runner

from mmgdpp.utils.linked_settings import apply_linked_settings


def install() -> None:
    """Wrap ``Runner.from_cfg``."""
    build_runner = Runner.from_cfg.__func__

    def build_runner_with_settings(runner_class: type[Runner], cfg: Config) -> Runner:
        apply_linked_settings(cfg := copy.copy(cfg))
        return build_runner(runner_class, cfg)

    Runner.from_cfg = classmethod(build_runner_with_settings)
