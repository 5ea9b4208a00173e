"""Every patch to MMagic, MMCV and MMEngine.

Upstream faults are fixed by a subclass, config or hook where possible; ``overrides`` lists the
subclasses. This package holds the rest, and must be imported before any ``mmagic`` submodule.
"""

from . import (
    ada_sampling,
    config_encoding,
    config_paths,
    deferred_imports,
    hook_removal,
    linked_settings,
    mmcv_ops,
    stylegan_ops,
    upstream_configs,
)

config_encoding.install()
config_paths.install()
linked_settings.install()
hook_removal.install()
mmcv_ops.install()
deferred_imports.install()
stylegan_ops.install()
ada_sampling.install()
upstream_configs.install()

from . import conditional_ops, evaluator, pggan_ops  # noqa: E402, F401  (they import MMagic)

conditional_ops.install()
pggan_ops.install()
