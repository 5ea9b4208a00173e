"""Record a run's training time, and end it after ``train_cfg.max_seconds``."""

import math
from pathlib import Path
from typing import Any

from mmengine.dist import get_world_size, is_main_process, master_only
from mmengine.hooks import ParamSchedulerHook
from mmengine.runner import Priority, Runner

from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.engine.host_collectives import compute_host_maximum
from mmgdpp.engine.training_clock import TrainingClock
from mmgdpp.errors import InputError
from mmgdpp.utils.training_time import TrainingTime

# The last step is only moved by more than this fraction of the remaining steps, so that the
# intervals which other hooks derive from it rarely change.
_STEP_ESTIMATE_TOLERANCE = 0.1


def register_time_hooks(runner: Runner, max_seconds: float | None) -> TrainingClock:
    """Register the hooks of this module, and return the clock that the loop starts in each step."""
    clock = TrainingClock(runner.model.data_preprocessor.device)
    runner.register_hook(TrainingTimeHook(clock))
    if max_seconds is not None:
        runner.hooks[:] = [hook for hook in runner.hooks if type(hook) is not ParamSchedulerHook]
        runner.register_hook(TimeBudgetHook(clock, max_seconds))
    return clock


def check_max_seconds(max_seconds: object, key: str) -> None:
    """Raise ``InputError``, which names ``key``, unless the value is a positive duration."""
    if type(max_seconds) is bool or not (
        isinstance(max_seconds, int | float) and 0 < max_seconds < math.inf
    ):
        raise InputError(f'{key} must be a finite number > 0, got {max_seconds!r}.')


class TrainingTimeHook(TrainingHook):
    """Stops the clock after each step, and writes ``training_time.json`` with each checkpoint."""

    priority = Priority.LOW.value - 1  # Snapshots and sample checks follow at LOW.

    def __init__(self, clock: TrainingClock) -> None:
        self._clock, self._is_time_known = clock, True
        self._record = TrainingTime(0, 0, False)

    def after_resume(self, runner: Runner, checkpoint: dict) -> None:
        """Continue from the recorded time. Steps that the run repeats are not counted twice."""
        self._is_time_known = runner.train_loop.max_seconds is not None
        if record := TrainingTime.read(Path(runner.work_dir)):
            self._record, self._is_time_known = record, True
            self._clock.earlier_seconds = record.seconds * (runner.iter / record.step)

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        """Stop the clock."""
        self._clock.stop_step()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Record the time of the completed steps."""
        self.after_train(runner)

    @master_only
    def after_train(self, runner: Runner) -> None:
        """Record the time, unless that of the steps before a resume is unknown."""
        self._clock.synchronize()
        record = TrainingTime(runner.iter, self._clock.seconds, runner.iter >= runner.max_iters)
        if self._is_time_known and record.step and record != self._record:
            record.write(Path(runner.work_dir))
            self._record = record


class TimeBudgetHook(ParamSchedulerHook, TrainingHook):
    """Trains for ``max_seconds``, and advances the schedulers by time instead of by step.

    After a fraction of the time, the schedulers are at that fraction of the configured
    ``max_iters``. The loop's ``max_iters`` becomes an estimate of the last step, which is exact
    when that step starts. All ranks follow the first rank's clock.
    """

    priority = Priority.LOW.value

    def __init__(self, clock: TrainingClock, max_seconds: float) -> None:
        check_max_seconds(max_seconds, 'train_cfg.max_seconds')
        self._clock, self._max_seconds, self._is_finished = clock, max_seconds, False

    def before_run(self, runner: Runner) -> None:
        """Keep the configured length, for which the schedulers were built."""
        self._schedule_length = runner.max_iters

    def after_resume(self, runner: Runner, checkpoint: dict) -> None:
        """Restore the time that has been used, and decide whether any remains."""
        state = checkpoint.get('time_budget', {})
        self._clock.earlier_seconds = state.get('seconds', self._clock.earlier_seconds)
        used_seconds = max(self._clock.earlier_seconds, state.get('completed_max_seconds', 0))
        self._is_finished = used_seconds >= self._max_seconds
        runner.train_loop._max_iters = runner.iter + (not self._is_finished)

    def before_train(self, runner: Runner) -> None:
        """Plan the first step."""
        for optimizer in runner.optimizers:
            optimizer._max_counts = -1  # Otherwise accumulation ends at the configured length.
        if not self._is_finished:
            runner.train_loop._max_iters = max(self._schedule_length, runner.iter + 2)
            self._plan_next_step(runner)

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        """Do not step the schedulers."""

    def after_train_step(self, runner: Runner) -> None:
        """Plan the next step, or complete the schedule after the last one."""
        if runner.iter < runner.max_iters:
            self._plan_next_step(runner)
        else:
            self._advance_schedulers(runner, self._schedule_length)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Store the time that has been used."""
        self._clock.synchronize()
        checkpoint['time_budget'] = {
            'seconds': self._clock.seconds,
            'completed_max_seconds': self._max_seconds if runner.iter >= runner.max_iters else 0,
        }

    def describe(self) -> str:
        """State the training time."""
        return f'Training time: {self._max_seconds:g} s, over which the learning rate schedule runs'

    def _plan_next_step(self, runner: Runner) -> None:
        seconds, step_seconds = self._clock.seconds, self._clock.step_seconds
        schedule_step = int(self._schedule_length * seconds / self._max_seconds)
        # Until a step's duration is known, the next step is not the last.
        remaining_count = max(runner.max_iters - runner.iter, 2)
        if step_seconds:
            remaining_count = max(round((self._max_seconds - seconds) / step_seconds), 1)
        if get_world_size() > 1:
            values = [schedule_step, remaining_count] if is_main_process() else [0, 0]
            schedule_step, remaining_count = compute_host_maximum(values)
        self._advance_schedulers(runner, min(schedule_step, self._schedule_length - 1))
        last_step = runner.iter + remaining_count
        if abs(last_step - runner.max_iters) > _STEP_ESTIMATE_TOLERANCE * remaining_count:
            runner.train_loop._max_iters = last_step

    def _advance_schedulers(self, runner: Runner, schedule_step: int) -> None:
        schedulers = [scheduler for scheduler in runner.schedulers if not scheduler.by_epoch]
        while schedulers and schedulers[0]._global_step < schedule_step:
            for scheduler in schedulers:
                scheduler.step()
