import itertools

import pytest
from helpers import MODEL_KINDS, build_config, build_options, get_error_message, train_model
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from mmagic.registry import HOOKS
from mmengine.hooks import Hook, LoggerHook

from mmgdpp import plugin
from mmgdpp.core.constraints import NonNegativeInt
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError
from mmgdpp.models.archs import MLPGenerator
from mmgdpp.utils.nested import flatten_config

CONFIG = 'mmgdpp::gdpp/dcgan-gdpp_folder.py'


@pytest.mark.parametrize(
    ('override', 'expected'),
    [
        ('default_hooks.gdp=None', 'Did you mean default_hooks.gdpp?'),
        ('default_hooks.gdp.ratio=2', 'Did you mean default_hooks.gdpp?'),
        ('gdpp=None', 'Did you mean default_hooks.gdpp?'),
        ('widht=8', 'Did you mean width?'),
        ('lr=0.1', 'optim_wrapper.generator.optimizer.lr'),
        ('train_dataloader.batchsize=8', 'Did you mean train_dataloader.batch_size?'),
        (
            'default_hooks.checkpoint.max_keep=1',
            'Did you mean default_hooks.checkpoint.max_keep_ckpts?',
        ),
        ('optim_wrapper.generater.optimizer.lr=1', 'Did you mean optim_wrapper.generator?'),
        ('model.data_preprocessor.flip=no', 'must be True or False'),
        ('train_dataloader.batch_size=0', 'must be an integer >= 1'),
        ('default_hooks.logger.interval=0', 'must be an integer >= 1'),
        ('optim_wrapper.generator.optimizer.betas=[0.5,1]', 'two numbers in [0, 1)'),
        ('size=48', 'size sets model.generator.output_scale, so it must be a power of two'),
        ('size=[32,48]', 'size must be a single number'),
        ('model_wrapper_cfg.broadcast_buffers=False', 'without a model wrapper'),
        ('default_hooks.gdpp.featuers=x', 'Did you mean default_hooks.gdpp.features?'),
        ('val_evaluator.metrics.7.fake_nums=8', 'Cannot set'),
    ],
)
def test_invalid_override_is_named_before_anything_is_written(override, expected, photos, tmp_path):
    arguments = ['--data', photos, '--work-dir', tmp_path / 'run', '--cfg-options', override]
    message = get_error_message('train', CONFIG, *arguments)
    assert expected in message and '.'.join(override.partition('=')[0].split('.')[:2]) in message
    assert not (tmp_path / 'run').exists()


def test_variable_is_legal_in_file_but_not_as_override(tmp_path):
    path = tmp_path / 'custom.py'
    path.write_text(f'_base_ = {CONFIG!r}\nsteps = 7\ntrain_cfg = dict(max_iters=steps)')
    assert resolve_config(plugin.load_config(path)).train_cfg.max_iters == 7
    with pytest.raises(InputError, match='Nothing reads the config key steps'):
        plugin.load_config(path, {'steps': 8})


def test_misspelled_hook_name_in_file_is_rejected(tmp_path):
    (tmp_path / 'custom.py').write_text(f'_base_ = {CONFIG!r}\ndefault_hooks = dict(gdp=None)')
    with pytest.raises(InputError, match=r'Did you mean default_hooks\.gdpp'):
        resolve_config(plugin.load_config(tmp_path / 'custom.py'))


@HOOKS.register_module()
class FreeFormHook(LoggerHook):
    def __init__(self, **options):
        super().__init__()
        self.options = options


def test_constructor_that_reads_its_kwargs_accepts_any_key(photos):
    hooks = [{'type': 'FreeFormHook', 'anything': 1}]
    assert (
        resolve_config(build_config('dcgan', photos, {'custom_hooks': hooks})).custom_hooks == hooks
    )


@HOOKS.register_module()
class FractionalWidthHook(Hook):
    def __init__(self, width: float, depth: NonNegativeInt = 0):
        self.width, self.depth = width, depth


def test_user_class_has_only_its_declared_ranges(photos):
    hook = {'type': 'FractionalWidthHook', 'width': 0.5, 'depth': 0}
    cfg = build_config('dcgan', photos, {'custom_hooks': [hook]})
    assert resolve_config(cfg).custom_hooks == [hook]
    cfg.custom_hooks[0].depth = -1
    with pytest.raises(InputError, match=r'custom_hooks\.0\.depth must be an integer >= 0'):
        resolve_config(cfg)


def test_constructor_checks_its_ranges_without_config():
    with pytest.raises(InputError, match='`depth` must be an integer >= 1, got 0'):
        MLPGenerator(4, depth=0)


GENERATOR = 'optim_wrapper.generator'
FROZEN_LAYER = {'custom_keys': {'output_layer': {'lr_mult': 0}}}


@pytest.mark.parametrize(
    ('name', 'key', 'value', 'expected'),
    [
        ('pggan', 'model.generator.label_size', 3, 'not supported'),
        ('pggan', 'model.discriminator.label_size', 3, 'not supported'),
        ('pggan', 'model.discriminator.fused_convdown', False, 'not supported'),
        ('pggan', 'optim_wrapper.lr_schedule.generator.12', 0.1, 'Nothing reads'),
        ('pggan', f'{GENERATOR}.paramwise_cfg', FROZEN_LAYER, 'reset_optim_for_new_scale'),
        ('stylegan2', 'model.generator.cond_size', 3, 'not supported'),
        ('stylegan2', 'model.generator.channel_multiplier', 1, 'width sets'),
        ('stylegan2', 'model.generator.noise_size', 3, 'Make them equal'),
        ('stylegan2', 'model.loss_config.r1_weight', 3, 'r1_loss_weight'),
        ('vae', 'model.generator_steps', 2, 'not supported'),
        ('wgangp', 'model.noise_size', 3, 'Make them equal'),
        ('wgangp', 'model.discriminator.in_scale', 32, 'dataset.size is 64'),
        ('dcgan', 'model.discriminator.in_channels', 1, 'dataset.channels is 3'),
        ('dcgan', 'model.loss_config.gen_auxiliary_loss', {'type': 'L1Loss'}, 'Nothing reads'),
        ('dcgan', 'model.ema_config.momentum', 1, r'in \(0, 1\)'),
        ('dcgan', f'{GENERATOR}.clip_grad.maxnorm', 1, 'max_norm'),
        ('dcgan', f'{GENERATOR}.paramwise_cfg.custom_key', {}, 'custom_keys'),
        ('dcgan', f'{GENERATOR}.paramwise_cfg.custom_keys.conv.lr_mul', 0, 'lr_mult'),
        ('dcgan', f'{GENERATOR}.paramwise_cfg.bias_decay_mult', 0, 'weight_decay'),
        ('dcgan', 'param_scheduler', [{'type': 'LinearLR', 'end': 9}], 'never advance'),
        ('dcgan', 'param_scheduler', {'_delete_': True, 'generatr': []}, 'exactly the keys'),
    ],
)
def test_option_without_its_effect_is_rejected(name, key, value, expected):
    cfg = plugin.load_config(f'mmgdpp::gdpp/{name}-gdpp_folder.py', {key: value})
    with pytest.raises(InputError, match=expected) as error:
        resolve_config(cfg)
    assert key in str(error.value)


@pytest.mark.parametrize(
    ('line', 'expected'),
    [
        ('widht = 8', 'Did you mean width'),
        ('default_hook = dict(gdpp=None)', 'Did you mean default_hooks'),
        ('channels = 3', 'no key refers to'),
        ('size = 16', 'fixed size'),
    ],
)
def test_unread_variable_that_resembles_setting_is_rejected(line, expected, tmp_path):
    (tmp_path / 'custom.py').write_text(f"_base_ = 'mmgdpp::gdpp/vae-gdpp_digits.py'\n{line}")
    with pytest.raises(InputError, match=expected):
        plugin.load_config(tmp_path / 'custom.py')


def test_batch_size_must_fit_minibatch_group(photos, tmp_path):
    with pytest.raises(InputError, match='batch_size must be a multiple of 4'):
        train_model('pggan', photos, tmp_path, {'train_dataloader.batch_size': 6})


@pytest.fixture(scope='module')
def valid_overrides(photos):
    """Every value of each model's config, as an override that changes nothing."""
    ignored_keys = ('model.nkimgs_per_scale', 'custom_imports', 'work_dir')
    return [
        (kind, key, value)
        for kind in MODEL_KINDS
        for key, value in flatten_config(build_config(kind, photos).to_dict()).items()
        if value is not None and not key.startswith(ignored_keys)
    ]


def load_with_override(kind, key, value, photos):
    options = {k: v for k, v in build_options(kind).items() if k != key} | {key: value}
    return plugin.load_config(f'mmgdpp::{MODEL_KINDS[kind][0]}', options, str(photos))


@settings(max_examples=60)
@given(data=st.data())
def test_misspelled_key_is_never_ignored(data, valid_overrides, photos):
    kind, key, value = data.draw(st.sampled_from(valid_overrides))
    parts = key.split('.')
    index = data.draw(st.sampled_from([i for i, part in enumerate(parts) if not part.isdecimal()]))
    assume((parts[0], index, parts[2:]) != ('default_hooks', 1, ['type']))  # That adds a hook.
    position = data.draw(st.integers(0, len(parts[index]) - 1))
    replacement = data.draw(st.sampled_from(['', 2 * parts[index][position]]))
    parts[index] = parts[index][:position] + replacement + parts[index][position + 1 :]
    with pytest.raises(InputError) as error:
        resolve_config(load_with_override(kind, '.'.join(parts), value, photos))
    assert '.'.join(parts[: index + 1]) in str(error.value)


@settings(max_examples=60)
@given(data=st.data(), run_indices=st.just(itertools.count()))
def test_value_of_wrong_type_never_gives_traceback(
    data, run_indices, valid_overrides, photos, tmp_path_factory
):
    kind, key, value = data.draw(st.sampled_from(valid_overrides))
    candidates = ['text', 1.5, -1, [1, 'a'], {'a': 1}, True, None]
    wrong_value = data.draw(st.sampled_from([c for c in candidates if type(c) is not type(value)]))
    try:
        cfg = load_with_override(kind, key, wrong_value, photos)
        runner = plugin.train(
            cfg, tmp_path_factory.getbasetemp() / f'mutated-{next(run_indices)}', max_iters=1
        )
    except InputError as error:
        assert any(part in str(error) for part in key.split('.')[-2:])
    else:
        assert runner.iter == 1
