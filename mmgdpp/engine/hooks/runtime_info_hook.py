"""Replacements for the upstream hooks that post to the message hub on every step.

MMEngine reads every loss from the device on every step, and appends it to an array that it copies
in full each time. These hooks skip that unless another hook may read the values.
"""

from typing import Any

from mmagic.engine.hooks import IterTimerHook, VisualizationHook
from mmagic.registry import HOOKS
from mmengine.hooks import ParamSchedulerHook, RuntimeInfoHook
from mmengine.runner import Runner

from mmgdpp.engine.hooks.base import TrainingHook


def needs_step_history(runner: Runner) -> bool:
    """Return whether any hook may read each step's values from the message hub."""
    return not all(
        isinstance(hook, TrainingHook)
        or type(hook).__module__.startswith('mmgdpp.')
        or type(hook) in (ParamSchedulerHook, VisualizationHook)
        for hook in runner.hooks
    )


@HOOKS.register_module()
class StepInfoHook(RuntimeInfoHook):
    """A ``RuntimeInfoHook`` that posts each step's values only if ``needs_step_history``."""

    def before_run(self, runner: Runner) -> None:
        """Post the run's metadata, and decide whether steps are posted."""
        super().before_run(runner)
        self._posts_steps = needs_step_history(runner)

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        """Post the step index, which MMagic's models read."""
        runner.message_hub.update_info('iter', runner.iter)
        if self._posts_steps:
            super().before_train_iter(runner, *args, **kwargs)

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        """Post the step's losses if they are needed."""
        if self._posts_steps:
            super().after_train_iter(*args, **kwargs)


@HOOKS.register_module()
class EvaluationTimerHook(IterTimerHook):
    """An ``IterTimerHook`` for validation and testing only. ``ProgressHook`` times training."""

    def before_train_iter(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing."""

    after_train_iter = before_train_iter
