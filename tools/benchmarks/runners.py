"""Step times of mmgdpp's runner and of MMagic's."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from mmagic.models.editors.stylegan2 import stylegan2_modules
from mmagic.registry import DATASETS
from mmengine import Config
from mmengine.runner import Runner

from mmgdpp import plugin
from mmgdpp.datasets import GaussianMixture
from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.hooks import TrainingHook

from .workloads import Workload, read_clock

_PROFILED_STEP_COUNT = 16  # One period of StyleGAN2's regularizers.


class _BoundaryHook(TrainingHook):
    """Call two functions around ``steps``. In between, the host can run ahead of the device."""

    def __init__(self, steps: range, start: Callable, stop: Callable) -> None:
        self._callbacks = {steps.start: start, steps.stop: stop}

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: object) -> None:
        if callback := self._callbacks.get(batch_idx + 1):
            callback()


@DATASETS.register_module()
class _PointsAsImages(GaussianMixture):
    """Points as 1x1 images, because MMagic's data preprocessor accepts only images."""

    def read(self, indices: np.ndarray) -> torch.Tensor:
        return super().read(indices)[:, :, None, None]


def time_mmgdpp_step(workload: Workload) -> float:
    """Return the seconds per step of ``GenerativeRunner``."""
    return _time_step(_build_mmgdpp_runner(workload), workload.steps)


def time_mmagic_step(workload: Workload) -> float:
    """Return the seconds per step of MMagic's runner, preprocessor, layers, average and Adam.

    It runs without GDPP and augmentation, on batches that have already been loaded. mmgdpp's
    torch code stands in for MMCV's compiled operators.
    """
    cfg = workload.override(
        {'default_hooks.gdpp': None, 'default_hooks.augment': None}
    ).load_config()
    cfg.model.data_preprocessor, cfg.model.ema_config = (
        {'type': 'DataPreprocessor'},
        {'interval': 1},
    )
    for name in ('generator', 'discriminator'):
        del cfg.optim_wrapper[name].optimizer['fused']
    cfg.train_dataloader.num_workers = 0
    if cfg.train_dataloader.dataset.type == 'GaussianMixture':
        cfg.train_dataloader.dataset.type = _PointsAsImages.__name__
    for layer_class in (stylegan2_modules.ModulatedConv2d, stylegan2_modules.ConvDownLayer):
        layer_class.forward = layer_class.forward.__wrapped__
    runner = _build_runner(cfg, Runner)
    loop = runner.train_loop
    loop.dataloader_iterator = cycle(list(islice(loop.dataloader_iterator, 4)))
    return _time_step(runner, workload.steps)


def profile_mmgdpp_step(workload: Workload) -> str:
    """Return the table of the operators and kernels that take the most time in 16 steps."""
    steps = workload.steps[:_PROFILED_STEP_COUNT]
    runner, profiler = (
        _build_mmgdpp_runner(replace(workload, steps=steps)),
        torch.profiler.profile(),
    )
    _train(runner, _BoundaryHook(steps, profiler.start, profiler.stop))
    column = 'self_device_time_total' if torch.cuda.is_available() else 'self_cpu_time_total'
    return profiler.key_averages().table(column, row_limit=25, max_name_column_width=100)


def time_training_command(workload: Workload) -> float:
    """Return the seconds of a whole run as shipped, with an empty cache, after the imports."""
    start_time, options = read_clock(), {'log_level': 'ERROR', **workload.options}
    cfg = plugin.load_config(f'mmgdpp::gdpp/{workload.name}.py', options)
    plugin.train(cfg, tempfile.mkdtemp(dir='.'))
    return read_clock() - start_time


def _build_mmgdpp_runner(workload: Workload) -> Runner:
    cfg = workload.load_config()
    if torch.cuda.is_available():  # The default would treat _BoundaryHook as custom code.
        cfg.setdefault('cuda_graph', True)
    return _build_runner(cfg, GenerativeRunner)


def _build_runner(cfg: Config, runner_class: type[Runner]) -> Runner:
    work_dir = tempfile.mkdtemp(dir='.')
    cfg.update(work_dir=work_dir, experiment_name=Path(work_dir).name)
    return runner_class.from_cfg(cfg)


def _time_step(runner: Runner, steps: range) -> float:
    times = []

    def record_time() -> None:
        times.append(read_clock())

    _train(runner, _BoundaryHook(steps, record_time, record_time))
    return (times[1] - times[0]) / len(steps)


def _train(runner: Runner, hook: _BoundaryHook) -> None:
    runner.register_hook(hook)
    runner.train()
    graphed_step = getattr(runner.train_loop, 'graphed_step', None)
    if graphed_step and graphed_step.eager_reason:
        print(f'The next row has {graphed_step.describe()}.', file=sys.stderr)
