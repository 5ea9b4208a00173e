"""Let ``default_hooks.gdpp=None`` disable any default hook.

MMEngine accepts None only for its six built-in hooks, and asserts on any other.
"""

from typing import Any

from mmengine.runner import Runner

_BUILT_IN_HOOKS = (
    'runtime_info',
    'timer',
    'sampler_seed',
    'logger',
    'param_scheduler',
    'checkpoint',
)


def install() -> None:
    """Wrap ``Runner.register_default_hooks`` to drop the other None entries."""
    register = Runner.register_default_hooks

    def register_enabled_hooks(runner: Runner, hooks: dict[str, Any] | None = None) -> None:
        items = (hooks or {}).items()
        register(runner, {k: hook for k, hook in items if hook is not None or k in _BUILT_IN_HOOKS})

    Runner.register_default_hooks = register_enabled_hooks
