"""``cuda_graph`` on a CPU, with recorded operators in place of captured kernels."""

import pytest
import torch
import torch.nn.functional as F
from helpers import MODEL_KINDS, SMALL_EXTRACTOR, assert_equal_results, train_model
from mmagic.registry import HOOKS, MODELS
from operator_tape import capture_tape, use_tape_backend

from mmgdpp import IncrementalLDA
from mmgdpp.engine.cuda_graph import capture
from mmgdpp.engine.hooks import TrainingHook
from mmgdpp.models.archs import DCGANGenerator

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='substitutes for CUDA')

GRAPH = {'cuda_graph': True, 'log_level': 'WARNING'}
LONG_RUN = {'train_cfg.max_iters': 75, 'model.data_preprocessor.flip': True}
SLOW_GROWTH = {'model.nkimgs_per_scale': {'4': 0.16, '8': 0.2}, 'model.transition_kimgs': 0.16}
ALL_TERMS = {
    'default_hooks.gdpp': {'type': 'GDPPHook', 'features': ['discriminator', SMALL_EXTRACTOR]}
}
AUGMENTATION = {'default_hooks.augment': {'_delete_': True, 'type': 'DiffAugmentHook'}}


@pytest.fixture(autouse=True)
def tape_backend(monkeypatch):
    use_tape_backend(monkeypatch)
    # Both validate their labels only on a CPU.
    monkeypatch.setattr(IncrementalLDA, 'check_inputs', lambda *_: None)
    monkeypatch.setattr(F, 'one_hot', lambda x, count: (x[:, None] == torch.arange(count)).long())


def train_eagerly_and_with_graphs(kind, photos, tmp_path, options):
    """Assert that both runs end bit-identical, and return the replay count and the warnings."""
    train_model(kind, photos, tmp_path / 'eager', options)
    runner = train_model(kind, photos, tmp_path / 'graph', options | GRAPH)
    log = next((tmp_path / 'graph').glob('*/*.log')).read_text()
    log = '\n'.join(line for line in log.splitlines() if 'cuda_graph:' in line)
    assert_equal_results(tmp_path / 'eager', tmp_path / 'graph')
    return runner.train_loop.graphed_step.replay_count, log


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_replayed_updates_give_eager_weights(kind, photos, tmp_path):
    options = LONG_RUN | ALL_TERMS | ({} if kind == 'vae' else AUGMENTATION)
    options |= SLOW_GROWTH if 'pggan' in kind else {}
    options |= {'default_hooks.balancing.max_steps': 2} if kind in ('ldgan', 'ldgan-pggan') else {}
    replay_count, log = train_eagerly_and_with_graphs(kind, photos, tmp_path, options)
    assert 'eagerly' not in log, log
    assert replay_count >= 50


@HOOKS.register_module()
class NonFiniteBatchHook(TrainingHook):
    def before_train_iter(self, runner, batch_idx, data_batch):
        if batch_idx in (20, 21):
            data_batch.samples = data_batch.samples * torch.nan


@pytest.mark.parametrize(
    ('kind', 'options'),
    [
        ('wgangp', {'model.discriminator_steps': 3, 'train_cfg.max_iters': 36}),
        ('dcgan', {'reuse_fakes': False, 'model.generator_steps': 2}),
        ('dcgan', {'custom_hooks': [{'type': 'NonFiniteBatchHook'}]}),
        ('vae', {'amp': 'fp16'}),
    ],
)
def test_replay_handles_update_counts_skipped_steps_and_amp(kind, options, photos, tmp_path):
    options = {'train_cfg.max_iters': 26} | options
    assert train_eagerly_and_with_graphs(kind, photos, tmp_path, options)[0] >= 15


def test_graphed_run_resumes_bit_identically(photos, tmp_path):
    options = GRAPH | {'train_cfg.max_iters': 24}
    train_model('dcgan', photos, tmp_path / 'uninterrupted', options)
    for max_iters in (13, None):
        runner = train_model(
            'dcgan', photos, tmp_path / 'resumed', options, resume=True, max_iters=max_iters
        )
    assert runner.train_loop.graphed_step.replay_count > 0
    assert_equal_results(tmp_path / 'uninterrupted', tmp_path / 'resumed')


@MODELS.register_module()
class StatefulGenerator(DCGANGenerator):
    """Its output depends on a host counter that undoing a step does not restore."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.calls = []

    def forward(self, noise, **kwargs):
        self.calls.append(self.training)
        return super().forward(noise) * (-1) ** len(self.calls)


@pytest.mark.parametrize(
    ('options', 'reason'),
    [
        ({'default_hooks.gdpp.form': 'paper'}, 'eigh reads a value from the device'),
        ({'optim_wrapper.generator.accumulative_counts': 2}, 'gradients are accumulated'),
        ({'optim_wrapper.generator.clip_grad': {'max_norm': 1}}, 'clips gradients'),
    ],
)
def test_uncapturable_run_is_eager_and_says_why(options, reason, photos, tmp_path):
    replay_count, log = train_eagerly_and_with_graphs('dcgan', photos, tmp_path, options)
    assert replay_count == 0 and log.count('cuda_graph') == 1 and reason in log


def test_differing_replay_is_detected(photos, tmp_path):
    options = GRAPH | {'model.generator.type': 'StatefulGenerator'}
    assert train_model('dcgan', photos, tmp_path, options).train_loop.graphed_step.replay_count == 0
    assert 'differs from an eager step' in next(tmp_path.glob('*/*.log')).read_text()


def test_failed_capture_leaves_training_unchanged(photos, tmp_path, monkeypatch):
    def capture_and_fail(function):
        capture_tape(function)
        raise RuntimeError('operation not permitted when stream is capturing')

    monkeypatch.setattr(capture, 'capture_graph', capture_and_fail)
    assert 'the capture failed' in train_eagerly_and_with_graphs('dcgan', photos, tmp_path, {})[1]
