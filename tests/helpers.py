"""Small versions of the shipped configs, and functions that run and compare them."""

import copy
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmagic.registry import HOOKS
from mmengine.runner import Runner

from mmgdpp import cli, plugin
from mmgdpp.engine.hooks import TrainingHook
from mmgdpp.utils.checkpoint import read_checkpoint

ROOT = Path(__file__).parents[1]
NO_VALIDATION = {'val_cfg': None, 'val_dataloader': None, 'val_evaluator': None}
QUIET_OPTIONS = {'log_level': 'ERROR', 'default_hooks.snapshot': None, 'visualizer': None}

# With batches of 8, PGGAN reaches 8x8 at step 3 and 16x16 at step 7, and fades for 4 steps.
GROWTH = {
    'model.nkimgs_per_scale': {'_delete_': True, '4': 0.015, '8': 0.032, '16': 1},
    'model.transition_kimgs': 0.032,
}
AS_LDGAN = {'model.type': 'LDGAN', 'default_hooks.balancing': {'type': 'DynamicBalancingHook'}}
SMALL_EXTRACTOR = {
    'type': 'Conv2d',
    'in_channels': 3,
    'out_channels': 4,
    'kernel_size': 8,
    'stride': 8,
}
# Explicit values, which do not follow `width`.
DCGAN_RATES = {
    'optim_wrapper.generator.optimizer.lr': 1e-3,
    'optim_wrapper.discriminator.optimizer.lr': 5e-4,
}
NO_DOWNLOAD = {'default_hooks.gdpp.features': 'discriminator'}
SMALL_LDGAN = {'model.head': {'num_features': 8}, **DCGAN_RATES}
MODEL_KINDS = {
    'dcgan': ('gdpp/dcgan-gdpp_folder.py', DCGAN_RATES | NO_DOWNLOAD),
    'wgangp': ('gdpp/wgangp-gdpp_folder.py', {'width': 1} | NO_DOWNLOAD),
    'pggan': ('gdpp/pggan-gdpp_folder.py', GROWTH | NO_DOWNLOAD),
    'vae': ('gdpp/vae-gdpp_folder.py', NO_DOWNLOAD),
    'ldgan': ('ldgan/ldgan_folder.py', SMALL_LDGAN),
    'ldgan-cond': ('ldgan/ldgan-cond_folder.py', SMALL_LDGAN | {'default_hooks.gdpp': None}),
    'ldgan-pggan': ('gdpp/pggan-gdpp_folder.py', GROWTH | AS_LDGAN | NO_DOWNLOAD),
}


def build_options(kind):
    return {
        'size': 16,
        'width': 4,
        'model.generator.noise_size': 8,
        'model.noise_size': 8,
        'train_cfg.max_iters': 12,
        'train_dataloader.batch_size': 8,
        'train_dataloader.num_workers': 0,
        **NO_VALIDATION,
        **QUIET_OPTIONS,
        'model.data_preprocessor.flip': True,
        **MODEL_KINDS[kind][1],
    }


def build_config(kind, data, options=None):
    cfg = plugin.load_config(f'mmgdpp::{MODEL_KINDS[kind][0]}', build_options(kind), str(data))
    if not cfg.default_hooks.get('gdpp'):  # A dict cannot be merged into None.
        cfg.default_hooks.pop('gdpp', None)
    cfg.merge_from_dict(copy.deepcopy(options or {}))
    return cfg


def add_validation(cfg, *metrics, interval=4):
    cfg.update(val_cfg={'type': 'MultiValLoop'}, val_dataloader=cfg.test_dataloader.to_dict())
    cfg.val_evaluator = cfg.test_evaluator = {'type': 'Evaluator', 'metrics': list(metrics)}
    cfg.train_cfg.val_interval = interval
    return cfg


def train_model(kind, data, work_dir, options=None, **flags):
    return plugin.train(build_config(kind, data, options), work_dir, **flags)


def build_mmengine_runner(cfg, work_dir):
    """Build MMEngine's Runner, which uses the upstream loop, hooks and optimizer wrapper."""
    cfg.update(work_dir=str(work_dir), experiment_name=str(work_dir).replace(os.sep, '_'))
    return Runner.from_cfg(cfg)


def load_final_checkpoint(work_dir):
    """Return a run's final checkpoint without its config and dataset description."""
    checkpoint = read_checkpoint(Path(work_dir, 'final.pth'))
    del checkpoint['config'], checkpoint['dataset']
    return checkpoint


def find_mismatched_keys(a, b, path=''):
    """Return the paths at which two nested structures are not bit-identical."""
    if isinstance(a, dict) and a.keys() == b.keys():
        return [
            found for key in a for found in find_mismatched_keys(a[key], b[key], f'{path}/{key}')
        ]
    if isinstance(a, list | tuple) and len(a) == len(b):
        return find_mismatched_keys(dict(enumerate(a)), dict(enumerate(b)), path)
    same = torch.equal(a, b) if torch.is_tensor(a) else not isinstance(a, dict) and a == b
    return [] if same else [path]


def assert_equal_results(first_work_dir, second_work_dir):
    """Assert that two runs ended with bit-identical weights and training state."""
    checkpoints = map(load_final_checkpoint, (first_work_dir, second_work_dir))
    assert not find_mismatched_keys(*checkpoints)


def read_files(directory):
    """Return the contents of every file under a directory, to check that nothing was written."""
    paths = (path for path in Path(directory).rglob('*') if path.name != '.lock')
    return {path: path.read_bytes() for path in paths if path.is_file()}


@HOOKS.register_module()
class SignalHook(TrainingHook):
    """Send this process a signal before a step."""

    def __init__(self, step, number):
        self.step, self.number = step, number

    def before_train_iter(self, runner, batch_idx, data_batch):
        if batch_idx + 1 == self.step:
            os.kill(os.getpid(), self.number)


def train_until_signal(cfg, work_dir, step, number=signal.SIGTERM):
    cfg = cfg.copy()
    cfg.custom_hooks = [{'type': 'SignalHook', 'step': step, 'number': int(number)}]
    with pytest.raises(SystemExit) as exit_info:
        plugin.train(cfg, work_dir, resume=True)
    assert exit_info.value.code == 128 + number


def run_command(*arguments):
    cli.main(list(map(str, arguments)))


def get_error_message(*arguments):
    """Run a command that must exit with a message, and return the message."""
    with pytest.raises(SystemExit) as exit_info:
        run_command(*arguments)
    assert str(exit_info.value.code).startswith('mmgdpp: error: ')
    return exit_info.value.code


def build_environment(**extra):
    paths = [str(ROOT), str(ROOT / 'tests'), *filter(None, [os.environ.get('PYTHONPATH')])]
    return {**os.environ, 'PYTHONPATH': os.pathsep.join(paths), 'PYTHON': sys.executable, **extra}


def run_subprocess(*command, cwd=None, **env):
    """Run a command and return its standard output. A failure shows both streams."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=build_environment(**env),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]
    return result.stdout
