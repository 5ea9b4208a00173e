"""Count the calls in a step that would synchronize the host with a GPU."""

import pytest
from helpers import build_config
from torch.utils._python_dispatch import TorchDispatchMode

from mmgdpp import IncrementalLDA
from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.hooks import TrainingHook

SYNCHRONIZING_OPERATORS = (
    '_local_scalar_dense',
    'nonzero',
    'equal',
    'eigh',
    'svd',
    'check_errors',
    'cholesky_',
)


class SyncCounter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.__name__
        self.count += (
            any(part in name for part in SYNCHRONIZING_OPERATORS) and 'cholesky_ex' not in name
        )
        return func(*args, **(kwargs or {}))


class FourthStepHook(TrainingHook):
    """Count during the fourth step, which also updates the automatic weight."""

    def __init__(self):
        self.counter = SyncCounter()

    def before_train_iter(self, runner, batch_idx, data_batch):
        if batch_idx == 3:
            self.counter.__enter__()

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        if batch_idx == 3:
            self.counter.__exit__(None, None, None)


@pytest.mark.parametrize(
    ('kind', 'options', 'expected'),
    [
        ('dcgan', {'default_hooks.gdpp': None}, 0),
        ('dcgan', {}, 0),
        ('dcgan', {'default_hooks.gdpp.form': 'paper'}, 2),
        ('wgangp', {}, 0),
        ('pggan', {}, 0),
        ('vae', {}, 0),
        ('ldgan', {'default_hooks.balancing': None}, 0),
        ('ldgan', {'default_hooks.balancing.max_steps': 1}, 1),
    ],
)
def test_host_device_sync_count(kind, options, expected, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(
        IncrementalLDA, 'check_inputs', lambda *_: None
    )  # It reads CPU labels only.
    cfg = build_config(
        kind, photos, {**options, 'train_cfg.max_iters': 5, 'work_dir': str(tmp_path)}
    )
    runner, hook = GenerativeRunner.from_cfg(cfg), FourthStepHook()
    runner.register_hook(hook)
    runner.train()
    assert hook.counter.count == expected
