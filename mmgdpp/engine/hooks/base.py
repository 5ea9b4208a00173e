"""The base class of mmgdpp's hooks."""

from mmengine.hooks import Hook
from mmengine.runner import Runner


class TrainingHook(Hook):
    """A hook with three more stages, which only ``GenerativeRunner`` calls.

    A subclass takes each step's values from the ``outputs`` of ``after_train_iter``. Posting them
    to the message hub synchronizes with the device, so that is done only for other hooks.
    """

    def after_train_step(self, runner: Runner) -> None:
        """Run after a step and its validation, when ``runner.iter`` includes that step."""

    def on_interrupt(self, runner: Runner) -> None:
        """Run on a signal, or an exception between steps. It must not wait for other ranks."""

    def after_resume(self, runner: Runner, checkpoint: dict) -> None:
        """Run after the weights, optimizers and schedulers are restored from ``checkpoint``."""

    def describe(self) -> str | None:
        """Return a line for the start-up summary, if this hook changes training."""
        return None
