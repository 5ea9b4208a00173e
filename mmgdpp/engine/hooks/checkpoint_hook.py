"""When checkpoints are written, and which are kept."""

from collections.abc import Mapping
from logging import Logger
from pathlib import Path
from typing import Any, Protocol

from mmagic.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import CheckpointHook

from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.engine.hooks.score_hook import get_latest_scores
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint
from mmgdpp.utils.scores import list_differences
from mmgdpp.utils.work_dir import FINAL_NAME, get_checkpoint_directory, list_periodic_checkpoints


class CheckpointWriter(Protocol):
    """What ``AtomicCheckpointHook`` uses of its runner."""

    iter: int
    logger: Logger
    val_loop: Any
    work_dir: str

    @property
    def is_accumulating(self) -> bool:
        """Whether some gradients have been accumulated but not yet applied."""

    def save_checkpoint(self, out_dir: Path, filename: str, save_optimizer: bool) -> None:
        """Write the state after the completed steps."""


@HOOKS.register_module()
class AtomicCheckpointHook(CheckpointHook, TrainingHook):
    """A ``CheckpointHook`` that deletes an old file only after the new one is complete.

    It also saves on an interrupt, and writes ``final.pth`` at the end. It stores no paths, so the
    work directory can be moved.

    Args:
        by_epoch: Ignored: intervals count steps.
        **kwargs: As for MMEngine's ``CheckpointHook``, except for remote storage and publishing.
    """

    def __init__(self, by_epoch: bool = False, **kwargs: Any) -> None:
        if kwargs.get('save_best') is None:  # An inherited list of rules would raise TypeError.
            kwargs.pop('rule', None)
        super().__init__(by_epoch=False, **kwargs)
        if self.published_keys or self.backend_args or self.file_client_args:
            raise InputError(
                'default_hooks.checkpoint writes complete local files only. Remove '
                'published_keys, backend_args and file_client_args.'
            )
        self._best_values: dict[str, float] = {}
        self._best_conditions: dict[str, dict] = {}
        self._is_due = False
        self._start_step: int | None = None

    def before_train(self, runner: CheckpointWriter) -> None:
        """Record the first step, whose state needs no saving."""
        self._start_step = self._saved_step = runner.iter
        self._directory = get_checkpoint_directory(runner.work_dir, self.out_dir)

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        """Defer to ``after_train_step``, so that a checkpoint includes its step's validation."""

    def after_train_step(self, runner: CheckpointWriter) -> None:
        """Save at the interval, or after it as soon as no gradients are accumulating."""
        is_interval = self.interval > 0 and runner.iter % self.interval == 0
        self._is_due |= is_interval and runner.iter >= self.save_begin
        if self._is_due and not runner.is_accumulating:
            self._is_due = False
            self._save_periodic(runner)

    def on_interrupt(self, runner: CheckpointWriter) -> None:
        """Save before the run exits."""
        self._save_periodic(runner)

    @master_only
    def after_train(self, runner: CheckpointWriter) -> None:
        """Write the last periodic checkpoint and ``final.pth``."""
        self._save_periodic(runner)
        path = self._directory / FINAL_NAME
        is_unchanged = runner.iter == self._start_step and path.exists()
        if not (is_unchanged and read_checkpoint(path)['meta']['iter'] == runner.iter):
            runner.save_checkpoint(self._directory, FINAL_NAME, self.save_optimizer)
        runner.logger.info(f'Finished: {path}')

    @master_only
    def _save_periodic(self, runner: CheckpointWriter) -> None:
        if runner.iter == self._saved_step:
            return
        name = self.filename_tmpl.format(runner.iter)
        runner.save_checkpoint(self._directory, name, self.save_optimizer)
        self._saved_step = runner.iter
        if self.max_keep_ckpts > 0:
            paths = list_periodic_checkpoints(self._directory, self.filename_tmpl)
            for path in paths[: -self.max_keep_ckpts]:
                path.unlink()

    def after_val_epoch(self, runner: CheckpointWriter, metrics: dict[str, float]) -> None:
        """Keep the best checkpoint for each ``save_best`` key, matched case-insensitively."""
        if not self.save_best or self._start_step is None:
            return
        if 'auto' in self.key_indicators and metrics:
            self._init_rule(self.rules, [next(iter(metrics))])
        values = {name.lower(): value for name, value in metrics.items()}
        for key, rule in zip(self.key_indicators, self.rules, strict=True):
            if key.lower() not in values:
                if not metrics or key.lower() in _list_declared_keys(runner.val_loop):
                    runner.logger.warning(f'save_best: this validation gave no value of {key}.')
                    continue
                raise InputError(
                    f'default_hooks.checkpoint.save_best={key!r} is not a validation metric. '
                    f'Choose from: {", ".join(metrics)}. Then continue with `resume`.'
                )
            value = float(values[key.lower()])
            self._discard_incomparable_best(runner, key)
            if self.rule_map[rule](value, self._best_values.get(key, self.init_value_map[rule])):
                self._best_values[key] = value
                self._saved_step = -1  # A save during this validation lacks the new value.
                self._save_best(runner, f'best_{key.replace("/", "_")}_{self.filename_tmpl}')

    def _discard_incomparable_best(self, runner: CheckpointWriter, key: str) -> None:
        """Restart the ranking if a resumed run validates on other data or with other options."""
        scores = get_latest_scores(runner)
        name = next((name for name in scores if name.lower() == key.lower()), key)
        conditions = scores.get_conditions(name) or {}
        if differences := list_differences(self._best_conditions.get(key, conditions), conditions):
            runner.logger.warning(
                f'save_best starts again: earlier values of {key} differ in '
                f'{", ".join(differences)}.'
            )
            self._best_values.pop(key, None)
        self._best_conditions[key] = conditions

    @master_only
    def _save_best(self, runner: CheckpointWriter, template: str) -> None:
        name = template.format(runner.iter)
        runner.save_checkpoint(self._directory, name, save_optimizer=False)
        for path in list_periodic_checkpoints(self._directory, template):
            if path.name != name:
                path.unlink()

    def before_save_checkpoint(self, runner: CheckpointWriter, checkpoint: dict) -> None:
        """Store the best metric values."""
        checkpoint['best'] = self._best_values
        if self._best_conditions:
            checkpoint['best_conditions'] = self._best_conditions

    def after_resume(self, runner: CheckpointWriter, checkpoint: dict) -> None:
        """Restore the best metric values."""
        self._best_values = checkpoint['best']
        self._best_conditions = checkpoint.get('best_conditions', {})


def _list_declared_keys(val_loop: Any) -> set[str]:
    """Return the lowercase keys that the metrics declare. One may be omitted as unreliable."""
    return {
        f'{metric.prefix}/{name}'.lower()
        for evaluator in getattr(val_loop, 'evaluators', ())
        for metric in evaluator.metrics or ()
        if isinstance(directions := getattr(metric, 'higher_is_better', None), Mapping)
        for name in directions
    }
