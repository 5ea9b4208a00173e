import itertools

import pytest
from helpers import MODEL_KINDS, build_config, build_options, get_error_message, train_model
from hypothesis import given, settings
from hypothesis import strategies as st
from mmagic.registry import HOOKS
from mmengine.hooks import LoggerHook

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError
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


def test_batch_size_must_fit_minibatch_group(photos, tmp_path):
    with pytest.raises(InputError, match='batch_size must be a multiple of 4'):
        train_model('pggan', photos, tmp_path, {'train_dataloader.batch_size': 6})


@pytest.fixture(scope='module')
def valid_overrides(photos):
    """Every value of each model's config, as an override that changes nothing."""
    ignored_keys = ('linked', 'model.nkimgs_per_scale', 'custom_imports', 'work_dir')
    return [
        (kind, key, value)
        for kind in MODEL_KINDS
        for key, value in flatten_config(build_config(kind, photos).to_dict()).items()
        if value is not None and not key.startswith(ignored_keys)
    ]


def load_with_override(kind, key, value, photos):
    options = {k: v for k, v in build_options(kind).items() if k != key} | {key: value}
    return plugin.load_config(f'mmgdpp::{MODEL_KINDS[kind][0]}', options, str(photos))


@settings(max_examples=100)
@given(data=st.data())
def test_misspelled_key_is_never_ignored(data, valid_overrides, photos):
    kind, key, value = data.draw(st.sampled_from(valid_overrides))
    parts = key.split('.')
    index = data.draw(st.sampled_from([i for i, part in enumerate(parts) if not part.isdecimal()]))
    position = data.draw(st.integers(0, len(parts[index]) - 1))
    replacement = data.draw(st.sampled_from(['', 2 * parts[index][position]]))
    parts[index] = parts[index][:position] + replacement + parts[index][position + 1 :]
    with pytest.raises(InputError) as error:
        resolve_config(load_with_override(kind, '.'.join(parts), value, photos))
    assert '.'.join(parts[: index + 1]) in str(error.value)


@settings(max_examples=100)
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
