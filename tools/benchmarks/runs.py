"""Short training runs of the shipped configs, through the real runner."""

import copy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from mmengine import Config
from mmengine.runner import Runner
from PIL import Image

from mmgdpp import plugin
from mmgdpp.core.gdpp.auto_weight import UPDATE_INTERVAL
from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.hooks import GDPPHook, TrainingHook

from .timing import WARMUP_STEPS, read_clock

Result = TypeVar('Result')
TrainStep = Callable[[], object]
StepCallback = Callable[[Runner, object], object]  # Receives the runner and the data batch.

_TRAINING_ONLY_OPTIONS = {
    'log_level': 'ERROR',
    'default_hooks.augment': None,
    'default_hooks.snapshot': None,
    'default_hooks.checkpoint': None,
    'train_dataloader.num_workers': 0,
    **dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator', 'visualizer')),
}


class _StepCallbackHook(TrainingHook):
    """Call ``callback`` after each step.

    Also advances the call count of GDPP's automatic weight, so that after the first step only the
    last step updates the weight, as one step per ``UPDATE_INTERVAL`` does in a long run.
    """

    priority = 'LOWEST'

    def __init__(self, callback: StepCallback) -> None:
        self.callback = callback

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: object = None, outputs: object = None
    ) -> None:
        for hook in runner.hooks if batch_idx == 0 else ():
            for weight in hook.adapter.get_auto_weights() if isinstance(hook, GDPPHook) else ():
                weight.calls = 2 * UPDATE_INTERVAL - (runner.max_iters - 1)
        self.callback(runner, data_batch)


def load_benchmark_config(
    name: str, step_count: int, data_root: str | None = None, **options: object
) -> Config:
    """Load a shipped config that only trains, with GDPP on discriminator features.

    Args:
        name: The path under ``configs/``, without the suffix.
        step_count: The number of steps after the warm-up.
        data_root: The dataset directory, if the config requires one.
        **options: Overrides by dotted key.
    """
    overrides = {**_TRAINING_ONLY_OPTIONS, 'train_cfg.max_iters': WARMUP_STEPS + step_count}
    cfg = plugin.load_config(f'mmgdpp::{name}.py', overrides | options, data_root)
    if cfg.default_hooks.get('gdpp'):
        cfg.default_hooks.gdpp.features = 'discriminator'
    return cfg


def train_with_hook(cfg: Config, hook: TrainingHook, runner_class: type[Runner]) -> None:
    """Train ``cfg`` in a temporary directory, with one more hook."""
    with tempfile.TemporaryDirectory() as work_dir:
        cfg = copy.deepcopy(cfg)
        cfg.update(work_dir=work_dir, experiment_name=Path(work_dir).name)
        runner = runner_class.from_cfg(cfg)
        runner.register_hook(hook)
        runner.train()


def record_step_end_times(
    cfg: Config, runner_class: type[Runner] = GenerativeRunner
) -> list[float]:
    """Train ``cfg`` with ``runner_class`` and return the time at which each step ended."""
    end_times: list[float] = []
    train_with_hook(cfg, _StepCallbackHook(lambda *_: end_times.append(read_clock())), runner_class)
    return end_times


def measure_train_step(cfg: Config, measure_step: Callable[[TrainStep], Result]) -> Result:
    """Train ``cfg``, then call ``measure_step`` inside the last iteration.

    ``GDPPHook`` modifies the model only while the training loop runs.

    Args:
        cfg: The config to train.
        measure_step: Receives a function that runs ``train_step`` on the last batch.

    Returns:
        The result of ``measure_step``.

    Raises:
        RuntimeError: If ``cfg`` enables GDPP but the measured step does not compute it.
    """
    results = []

    def measure_last_step(runner: Runner, data_batch: object) -> None:
        if runner.iter + 1 == runner.max_iters:
            train_step = partial(runner.model.train_step, data_batch, runner.optim_wrapper)
            if cfg.default_hooks.get('gdpp') and 'loss_gdpp' not in train_step():
                raise RuntimeError('GDPPHook is enabled, but `train_step` returned no `loss_gdpp`.')
            results.append(measure_step(train_step))

    train_with_hook(cfg, _StepCallbackHook(measure_last_step), GenerativeRunner)
    return results[0]


def write_images(output_directory: str | Path, images: torch.Tensor) -> None:
    """Save uint8 ``images`` of shape ``[N, C, H, W]`` as PNG files."""
    for index, image in enumerate(images.permute(0, 2, 3, 1).squeeze(3).numpy()):
        Image.fromarray(image).save(Path(output_directory, f'{index}.png'))


def write_random_images(output_directory: str | Path, image_count: int, size: int) -> None:
    """Save ``image_count`` RGB noise images of ``size`` x ``size`` pixels as PNG files."""
    images = torch.randint(256, (image_count, 3, size, size), dtype=torch.uint8)
    write_images(output_directory, images)
