"""``cuda_graph`` on a CPU, with recorded operators in place of captured kernels."""

import random

import projected_configs
import pytest
import torch
import torch.nn.functional as F
from helpers import MODEL_KINDS, SMALL_EXTRACTOR, assert_equal_results, build_config, train_model
from mmagic.registry import HOOKS, MODELS
from mmagic_families import build_family_config
from operator_tape import TapePool, use_tape_backend
from stylegan2_config import build_stylegan2_config

from mmgdpp import IncrementalLDA, plugin
from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.engine.cuda_graph import capture, eligibility
from mmgdpp.engine.hooks import TrainingHook
from mmgdpp.engine.step import GeneratorTerm
from mmgdpp.models.archs import DCGANGenerator

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='substitutes for CUDA')

GRAPH = {'cuda_graph': True, 'log_level': 'INFO'}
LONG_RUN = {'train_cfg.max_iters': 24, 'model.data_preprocessor.flip': True}
SLOW_GROWTH = {
    'train_cfg.max_iters': 75,
    'model.nkimgs_per_scale': {'4': 0.16, '8': 0.2},
    'model.transition_kimgs': 0.16,
}
ALL_TERMS = {
    'default_hooks.gdpp': {'type': 'GDPPHook', 'features': ['discriminator', SMALL_EXTRACTOR]}
}
CUSTOM_TERM = {'custom_hooks': [{'type': 'GeneratorTermHook', 'terms': [{'type': 'OffsetTerm'}]}]}
AUGMENTATION = {'default_hooks.augment': {'_delete_': True, 'type': 'DiffAugmentHook'}}


@pytest.fixture(autouse=True)
def tape_backend(monkeypatch):
    use_tape_backend(monkeypatch)
    # Both validate their labels only on a CPU.
    monkeypatch.setattr(IncrementalLDA, 'check_inputs', lambda *_: None)
    monkeypatch.setattr(F, 'one_hot', lambda x, count: (x[:, None] == torch.arange(count)).long())


def read_graph_messages(work_dir):
    lines = next(work_dir.glob('*/*.log')).read_text().splitlines()
    return '\n'.join(line for line in lines if 'cuda_graph:' in line or 'CUDA graphs:' in line)


def compare_with_eager_run(cfg, tmp_path, options=GRAPH):
    """Assert that both runs end bit-identical, and return the replay count and the messages."""
    for name, overrides in (('eager', {'cuda_graph': False}), ('graph', options)):
        run_cfg = cfg.copy()
        run_cfg.update(overrides)
        runner = plugin.train(run_cfg, tmp_path / name)
    assert_equal_results(tmp_path / 'eager', tmp_path / 'graph')
    return runner.train_loop.graphed_step.replay_count, read_graph_messages(tmp_path / 'graph')


@pytest.mark.parametrize('variant', ['conditional', 'lda'])
def test_replayed_projected_updates_give_eager_weights(variant, photos, tmp_path):
    cfg = projected_configs.build_config(photos, projected_configs.VARIANTS[variant] | LONG_RUN)
    replay_count, log = compare_with_eager_run(cfg, tmp_path)
    assert 'eagerly' not in log and replay_count >= 16, log


def train_eagerly_and_with_graphs(kind, photos, tmp_path, options):
    return compare_with_eager_run(build_config(kind, photos, options), tmp_path)


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_replayed_updates_give_eager_weights(kind, photos, tmp_path):
    options = LONG_RUN | ALL_TERMS | ({} if kind == 'vae' else AUGMENTATION)
    options |= SLOW_GROWTH if 'pggan' in kind else {}
    options |= {'default_hooks.balancing.max_steps': 2} if kind in ('ldgan', 'ldgan-pggan') else {}
    replay_count, log = train_eagerly_and_with_graphs(kind, photos, tmp_path, options)
    assert 'eagerly' not in log, log
    assert replay_count >= 2 * options['train_cfg.max_iters'] // 3


@pytest.mark.parametrize(
    ('options', 'expected_count'),
    [
        # Six warm-up updates, and six kinds of step with two captured updates each.
        (ALL_TERMS, 28 - 6 - 12),
        # Nine warm-up updates, and five kinds, two of which update only the discriminator.
        (
            {
                'model.discriminator_steps': 2,
                'model.num_classes': 'auto',
                'default_hooks.gdpp': {'features': [SMALL_EXTRACTOR], 'weight': 1},
            },
            21 - 9 - 8,
        ),
    ],
)
def test_stylegan2_has_graphs_for_each_kind_of_step(options, expected_count, photos, tmp_path):
    cfg = build_stylegan2_config(photos, options | {'train_cfg.max_iters': 14})
    replay_count, log = compare_with_eager_run(cfg, tmp_path)
    assert log.endswith('CUDA graphs: on') and replay_count == expected_count


@pytest.mark.parametrize('family', ['SAGAN', 'BigGAN'])  # SNGAN is a SAGAN without attention.
def test_upstream_conditional_model_is_replayed(family, tmp_path):
    options = {'train_cfg.max_iters': 7, 'model.discriminator_steps': 1, 'custom_hooks': []}
    for network in ('generator', 'discriminator'):
        options[f'optim_wrapper.{network}.accumulative_counts'] = 1
        options[f'optim_wrapper.{network}.optimizer.fused'] = True
    cfg = build_family_config(family, tmp_path, options=options)
    replay_count, log = compare_with_eager_run(cfg, tmp_path)
    assert log.endswith('CUDA graphs: on') and replay_count == 4


@MODELS.register_module()
class OffsetTerm(GeneratorTerm):
    name, loss_name, weight = 'offset', 'loss_offset', LossWeight(1)

    def compute_loss(self, step):
        return step.fake_images.mean()


@HOOKS.register_module()
class IrregularBatchHook(TrainingHook):
    def before_train_iter(self, runner, batch_idx, data_batch):
        if batch_idx in (20, 21):
            data_batch.samples = data_batch.samples * torch.nan
        if batch_idx == 23:
            data_batch.samples, data_batch.labels = data_batch.samples[:4], data_batch.labels[:4]


@pytest.mark.parametrize(
    ('kind', 'options'),
    [
        ('wgangp', {'model.discriminator_steps': 3, 'train_cfg.max_iters': 36}),
        ('dcgan', {'reuse_fakes': False, 'model.generator_steps': 2}),
        ('dcgan', {'custom_hooks': [{'type': 'IrregularBatchHook'}]}),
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


def test_graphs_can_be_enabled_on_resume_of_an_unfused_run(photos, tmp_path):
    cfg = build_config('dcgan', photos, {'cuda_graph': False})
    del cfg.optim_wrapper.generator.optimizer['fused']
    assert not plugin.train(cfg, tmp_path, max_iters=2).optimizers[0].is_capturable
    cfg.pop('cuda_graph')
    assert plugin.train(cfg, tmp_path, resume=True).train_loop.graphed_step.replay_count


def test_graphs_are_released_when_training_ends(photos, tmp_path, monkeypatch):
    pools = []
    monkeypatch.setattr(capture, 'GraphPool', lambda: pools.append(TapePool()) or pools[-1])
    train_model('dcgan', photos, tmp_path, max_iters=5)
    assert [tape.calls for pool in pools for tape in pool.tapes] == [None] * 4


@pytest.mark.parametrize(
    ('options', 'patch', 'reason'),
    [
        ({'cuda_graph': False}, None, 'off, because cuda_graph is False'),
        ({'model.generator.type': 'StatefulGenerator'}, None, 'off, because StatefulGenerator is'),
        (CUSTOM_TERM, None, 'off, because OffsetTerm is custom code'),
        ({}, (eligibility, 'get_world_size', lambda: 2), 'off, because several ranks'),
        ({}, (capture, 'has_spare_memory', lambda: False), 'GPU memory'),
    ],
)
def test_default_is_eager_if_unsafe(options, patch, reason, photos, tmp_path, monkeypatch):
    if patch:
        monkeypatch.setattr(*patch)
    runner = train_model('dcgan', photos, tmp_path, options | {'log_level': 'INFO'}, max_iters=6)
    log = read_graph_messages(tmp_path)
    assert runner.train_loop.graphed_step.replay_count == 0
    assert reason in log and 'WARNING' not in log


def test_model_that_was_never_captured_on_a_gpu_is_eager_by_default(photos, tmp_path):
    runner = plugin.train(build_stylegan2_config(photos, {}), tmp_path, max_iters=1)
    assert 'untested on a GPU' in runner.train_loop.graphed_step.eager_reason


def test_cpu_run_does_not_mention_graphs(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(capture, 'is_available', lambda: False)
    train_model('dcgan', photos, tmp_path, {'log_level': 'INFO'}, max_iters=1)
    assert not read_graph_messages(tmp_path)


@MODELS.register_module()
class HostRandomGenerator(DCGANGenerator):
    def forward(self, noise, **kwargs):
        return super().forward(noise) * random.random()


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
        ({'model.generator.type': 'HostRandomGenerator'}, 'random numbers from Python'),
    ],
)
def test_uncapturable_run_is_eager_and_says_why(options, reason, photos, tmp_path):
    replay_count, log = train_eagerly_and_with_graphs('dcgan', photos, tmp_path, options)
    assert replay_count == 0 and log.count('cuda_graph') == 1 and reason in log


def test_differing_replay_is_detected(photos, tmp_path):
    options = GRAPH | {'model.generator.type': 'StatefulGenerator'}
    assert train_model('dcgan', photos, tmp_path, options).train_loop.graphed_step.replay_count == 0
    assert 'differs from an eager step' in next(tmp_path.glob('*/*.log')).read_text()


@pytest.mark.parametrize('failing_index', range(3))
def test_failed_capture_leaves_training_unchanged(failing_index, photos, tmp_path, monkeypatch):
    captures = []

    class FailingPool(TapePool):
        def capture(self, function):
            captures.append(super().capture(function))
            if len(captures) > failing_index:
                raise RuntimeError('operation not permitted when stream is capturing')
            return captures[-1]

    monkeypatch.setattr(capture, 'GraphPool', FailingPool)
    options = {'train_cfg.max_iters': 7}
    log = train_eagerly_and_with_graphs('dcgan', photos, tmp_path, options)[1]
    assert 'the capture failed' in log
