import pytest
import torch
from helpers import AS_LDGAN, build_config, train_model
from mmagic.registry import HOOKS, MODELS, TASK_UTILS
from mmengine.hooks import Hook

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.core.lda.objectives import GENERATOR_OBJECTIVES
from mmgdpp.engine import GuardedOptimWrapper
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError

LOG_EVERY_STEP = {'default_hooks.logger.interval': 1}


def get_logged_values(runner, key):
    return list(runner.message_hub.get_scalar(f'train/{key}').data[0])


@pytest.mark.parametrize('objective', GENERATOR_OBJECTIVES)
@pytest.mark.parametrize('kind', ['dcgan', 'wgangp', 'pggan'])
def test_head_replaces_last_layer_of_mmagic_discriminator(kind, objective, photos, tmp_path):
    runner = train_model(
        kind, photos, tmp_path, AS_LDGAN | {'model.generator_objective': objective}
    )
    heads = [m for m in runner.model.discriminator.modules() if isinstance(m, LDAHead)]
    assert heads == [runner.model.head]
    assert runner.model.discriminator(torch.randn(4, 3, 16, 16)).shape == (4, 64)
    assert get_logged_values(runner, 'lambda')[-1] > 0 and runner.model.generator_ema.steps > 0
    assert not any(optimizer.skipped for optimizer in runner.optimizers)


def test_lda_statistics_persist_across_pggan_scales(photos, tmp_path):
    runner = train_model('ldgan-pggan', photos, tmp_path, LOG_EVERY_STEP)
    assert set(get_logged_values(runner, 'curr_scale')) == {4, 8, 16}
    assert runner.model.head.lda.counts.tolist() == pytest.approx([8 * (1 - 0.9**12) / 0.1] * 2)


@TASK_UTILS.register_module()
class ScriptedScheme:
    def __init__(self, counts):
        self.counts = iter(counts)

    def __call__(self, eigenvalue):
        return next(self.counts)


@HOOKS.register_module()
class RecordBatchesHook(Hook):
    def before_train(self, runner):
        runner.batches = []

    def before_train_iter(self, runner, batch_idx, data_batch):
        runner.batches.append(data_batch.samples)


@pytest.mark.parametrize('accumulation_steps', [1, 2])
def test_update_order_follows_custom_scheme(accumulation_steps, photos, tmp_path, monkeypatch):
    scheme = {'type': 'ScriptedScheme', 'counts': [(3, 2), (0.2, 99), (1, 1), (2, 1)]}
    options = LOG_EVERY_STEP | {
        'default_hooks.balancing': {'scheme': scheme, 'max_steps': 4},
        'default_hooks.checkpoint': {'interval': 2 * accumulation_steps},
        'optim_wrapper.generator.accumulative_counts': accumulation_steps,
        'optim_wrapper.discriminator.accumulative_counts': accumulation_steps,
        'train_cfg.max_iters': 6 * accumulation_steps,
        'train_dataloader.batch_size': 4,
        'custom_hooks': [{'type': 'RecordBatchesHook'}],
    }
    order, step = [], GuardedOptimWrapper.step

    def record_step(wrapper):
        order.append(wrapper)
        step(wrapper)

    monkeypatch.setattr(GuardedOptimWrapper, 'step', record_step)
    runner = train_model('ldgan', photos, tmp_path, options)
    generator = runner.optim_wrapper['generator']
    assert ''.join('G' if o is generator else 'D' for o in order) == 'DGG' + 'DDDGGGG' + 'DG' + 'DG'
    assert get_logged_values(runner, 'gen_steps')[accumulation_steps - 1 :: accumulation_steps] == [
        2,
        2,
        2,
        4,
        1,
        1,
    ]
    # Each update uses a new batch; the EMA, schedulers and checkpoints count correctly.
    assert len(torch.cat(runner.batches).unique(dim=0)) == 24 * accumulation_steps
    assert runner.model.generator_ema.steps == 8
    for learning_rates in (
        get_logged_values(runner, f'{network}.lr') for network in ('generator', 'discriminator')
    ):
        assert learning_rates[-1] / learning_rates[0] == pytest.approx(1 / 3 / accumulation_steps)
    assert {p.name for p in tmp_path.glob('iter_*')} == {
        f'iter_{n * accumulation_steps}.pth' for n in (2, 4, 6)
    }


@pytest.mark.parametrize(
    ('kind', 'options', 'expected_message'),
    [
        ('ldgan', {'model.head.eta': 0}, r'\(0, 1\].*Try 0.9'),
        ('ldgan', {'model.head.eta': 1.5}, r'\(0, 1\].*Try 0.9'),
        ('ldgan', {'model.layer': 'downsamples'}, 'Set model.layer to the last'),
        ('ldgan', {'model.layer': 'downsamples.0'}, 'Set model.layer to the last'),
        ('ldgan', {'model.generator_objective': 'mean'}, 'hyperplanes'),
        ('ldgan', {'model.transition_kimgs': 1}, 'transition_kimgs has no effect without'),
        ('ldgan', {'model.interp_real': {'mode': 'area'}}, 'interp_real has no effect without'),
        ('ldgan', {'model.prev_stage': 1}, 'prev_stage has no effect'),
        ('ldgan', {'model.nkimgs_per_scale': {'4': 1}}, 'DCGANGenerator cannot grow'),
        ('ldgan', {'model.loss_config': {'gp_weight': 1}}, 'not read model.loss_config.gp_weight'),
        ('ldgan', {'model.style_channels': 8}, 'style_channels is 8'),
        ('ldgan', {'model.head.num_classes': 3}, 'head.num_classes must be 2'),
        ('ldgan', {'model.clip': 0}, 'clip must be > 0'),
        ('ldgan', {'model.warmup_steps': -1}, 'warmup_steps must be'),
        ('ldgan', {'model.shared_batch_norm': 'on'}, 'shared_batch_norm must be'),
        ('ldgan-cond', {'model.num_classes': 2}, "Set it to 3 or 'auto'"),
        ('ldgan-cond', {'model.generated_classes': [3]}, 'generated_classes: No class 3'),
        ('ldgan-cond', AS_LDGAN, 'FixedScheme'),
        (
            'ldgan-cond',
            {
                'model.generated_classes': [0],
                'default_hooks.gdpp': {'type': 'GDPPHook', 'features': 'discriminator'},
            },
            'only negatives',
        ),
        ('dcgan', {'default_hooks.balancing': {'type': 'DynamicBalancingHook'}}, "type='LDGAN'"),
        ('dcgan', {'model.head': {'type': 'LDAHead'}}, "type='LDGAN'"),
        ('vae', {'model.head': {'type': 'LDAHead'}}, "type='LDGAN'"),
    ],
)
def test_invalid_config_raises_before_training(kind, options, expected_message, photos, tmp_path):
    with pytest.raises(InputError, match=expected_message):
        train_model(kind, photos, tmp_path, options)
    assert not list(tmp_path.glob('*.pth'))


def test_conditional_discriminator_raises_input_error():
    model = {
        'type': 'LDGAN',
        'generator': {'type': 'DCGANGenerator', 'output_scale': 32, 'base_channels': 8},
        'discriminator': {
            'type': 'ProjDiscriminator',
            'input_scale': 32,
            'base_channels': 16,
            'num_classes': 3,
        },
    }
    with pytest.raises(InputError, match='takes no labels'):
        MODELS.build(model)


def test_ema_equals_generator_before_start_iter(photos, tmp_path):
    options = {'model.ema_config': {'_delete_': True, 'start_iter': 100}}
    model = train_model('ldgan', photos, tmp_path, options, max_iters=3).model
    average = dict(model.generator_ema.module.named_parameters())
    torch.testing.assert_close(average, dict(model.generator.named_parameters()))


def test_stored_model_builds_with_ignored_option(photos):
    cfg = resolve_config(build_config('ldgan', photos, {'model.transition_kimgs': 1}))
    assert MODELS.build(cfg.model).growth_schedule is None
