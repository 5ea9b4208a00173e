import sys

import pytest
import torch
from helpers import (
    MODEL_KINDS,
    find_mismatched_keys,
    train_model,
)
from mmagic.registry import HOOKS
from mmengine.hooks import Hook

from mmgdpp.errors import DivergedError
from mmgdpp.utils.checkpoint import read_checkpoint


@HOOKS.register_module()
class NonFiniteNoiseHook(Hook):
    """Make the noise NaN in the listed steps, and assert that they leave the weights unchanged."""

    def __init__(self, steps):
        self.steps = steps

    def before_train_iter(self, runner, batch_idx, data_batch):
        vars(runner.model).pop('noise_fn', None)
        if batch_idx + 1 in self.steps:
            noise_fn = runner.model.noise_fn
            runner.model.noise_fn = lambda *args, **kwargs: noise_fn(*args, **kwargs) * torch.nan
            self.before = self.copy_weights(runner)

    def after_train_iter(self, runner, batch_idx, **_):
        if batch_idx + 1 in self.steps:
            assert not find_mismatched_keys(self.before, self.copy_weights(runner))

    def copy_weights(self, runner):
        return [p.detach().clone() for p in runner.model.parameters() if p.requires_grad]


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_non_finite_step_is_skipped_and_buffers_are_restored(kind, photos, tmp_path):
    options = {
        'custom_hooks': [{'type': 'NonFiniteNoiseHook', 'steps': [4, 5]}],
        'default_hooks.checkpoint.interval': 4,
    }
    runner = train_model(kind, photos, tmp_path, options)
    assert not any(optimizer.skipped for optimizer in runner.optimizers[-1:])
    for path in tmp_path.glob('*.pth'):
        assert all(t.isfinite().all() for t in read_checkpoint(path)['state_dict'].values())


def test_divergence_error_names_non_finite_term(photos, tmp_path, monkeypatch):
    def compute_nan_terms(fake, real, distributed):
        return {'logdet': fake.sum() * torch.nan}

    monkeypatch.setitem(sys.modules['mmgdpp.core.gdpp.loss'].FORMS, 'logdet', compute_nan_terms)
    with pytest.raises(DivergedError, match='step 30: gdpp_logdet, loss_gdpp was not finite'):
        train_model('dcgan', photos, tmp_path, max_iters=100)
