"""Log lines and the progress bar."""

import sys
import time
from collections import defaultdict
from datetime import timedelta
from logging import INFO
from typing import Any

import torch
from mmagic.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import LoggerHook
from mmengine.runner import Runner
from torch import Tensor
from tqdm import tqdm
from tqdm.contrib import DummyTqdmFile

from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.engine.hooks.runtime_info_hook import needs_step_history
from mmgdpp.engine.hooks.score_hook import omit_class_values

# They follow the warm-up, measure no automatic weight, and end where the device is awaited.
_ESTIMATE_STEPS = range(20, 30)


@HOOKS.register_module()
class ProgressHook(LoggerHook, TrainingHook):
    """Log each value's mean since the previous line, the step time and the remaining time.

    Values stay on their device until a line is due. On a terminal it also shows a progress bar.
    """

    def before_train_epoch(self, runner: Runner) -> None:
        """Start the timer and the progress bar."""
        self._values: defaultdict[str, list] = defaultdict(list)
        self._first_mark = self._last_mark = (runner.iter, time.perf_counter())
        self._posts_means = not needs_step_history(runner)
        self._logged_lengths: dict[str, int] = {}
        console = runner.logger.handlers[0]
        is_visible = is_main_process() and console.level <= INFO
        self._progress_bar = tqdm(
            initial=runner.iter,
            total=runner.max_iters,
            unit='step',
            file=sys.stdout,
            leave=False,
            disable=None if is_visible else True,
        )
        if not self._progress_bar.disable:  # Log lines then appear above the bar.
            console.setStream(DummyTqdmFile(sys.stdout))

    def after_train_epoch(self, runner: Runner) -> None:
        """Remove the progress bar."""
        self._progress_bar.close()

    on_interrupt = after_train_epoch

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: dict | None = None
    ) -> None:
        """Collect the step's values, and log at the interval and at the last step."""
        for name, value in (outputs or {}).items():
            self._values[name].append(value.detach() if torch.is_tensor(value) else value)
        self._progress_bar.total = runner.max_iters  # With `max_seconds`, an estimate.
        self._progress_bar.update()
        step = batch_idx + 1
        self._estimate_duration(runner, step)
        if step % self.interval == 0 or step == runner.max_iters:
            self._log_step(runner, step)

    def _estimate_duration(self, runner: Runner, step: int) -> None:
        steps_done = step - self._first_mark[0]
        if steps_done == _ESTIMATE_STEPS.start:
            self._estimate_start_time = time.perf_counter()
        elif steps_done == _ESTIMATE_STEPS.stop and step < runner.max_iters:
            step_time = (time.perf_counter() - self._estimate_start_time) / len(_ESTIMATE_STEPS)
            duration = timedelta(seconds=round(step_time * (runner.max_iters - step)))
            runner.logger.info(f'Estimated training time: {duration}, without validation.')

    def _log_step(self, runner: Runner, step: int) -> None:
        finite_values = {name: _select_finite(values) for name, values in self._values.items()}
        means = {
            name: values.mean().item() for name, values in finite_values.items() if len(values)
        }
        self._values.clear()
        now = time.perf_counter()
        step_time, mean_step_time = (
            (now - start_time) / (step - start_step)
            for start_step, start_time in (self._last_mark, self._first_mark)
        )
        self._last_mark = (step, now)
        learning_rates = {name: rates[0] for name, rates in runner.optim_wrapper.get_lr().items()}
        scalars = {**means, **learning_rates, 'time': step_time}
        hub_means = self._read_hub_means(runner, exclude=scalars)

        eta = timedelta(seconds=round(mean_step_time * (runner.max_iters - step)))
        values_text = _format_values(means | hub_means)
        runner.logger.info(f'Step {step}/{runner.max_iters}  eta: {eta}  {values_text}')
        for name in scalars if self._posts_means else ['time']:
            runner.message_hub.update_scalar(f'train/{name}', scalars[name])
            self._logged_lengths[name] = len(runner.message_hub.get_scalar(f'train/{name}').data[0])
        runner.visualizer.add_scalars({**scalars, **hub_means, 'iter': step}, step=step)

    def _read_hub_means(self, runner: Runner, exclude: dict[str, float]) -> dict[str, float]:
        """Average what other code, such as gradient clipping, has posted since the last line."""
        means = {}
        for key, history in runner.message_hub.log_scalars.items():
            if key.startswith('train/'):
                name, values = key.removeprefix('train/'), history.data[0]
                new_values = values[self._logged_lengths.get(name, 0) :]
                self._logged_lengths[name] = len(values)
                if len(new_values) and name not in exclude:
                    means[name] = float(new_values.mean())
        return means

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        """Log the validation metrics at the current step."""
        metrics = omit_class_values(runner, metrics)
        runner.logger.info(f'Validation at step {runner.iter}  {_format_values(metrics)}')
        runner.visualizer.add_scalars(metrics, step=runner.iter)

    def after_test_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        """Log the test metrics."""
        runner.logger.info(f'Test  {_format_values(omit_class_values(runner, metrics))}')


def _format_values(values: dict[str, float]) -> str:
    return '  '.join(f'{name}: {value:.4g}' for name, value in values.items())


def _select_finite(values: list) -> Tensor:
    """Return the values on the host, without those of skipped updates."""
    stacked = torch.stack(values) if isinstance(values[0], Tensor) else torch.tensor(values)
    stacked = stacked.cpu().double()
    return stacked[stacked.isfinite()]
