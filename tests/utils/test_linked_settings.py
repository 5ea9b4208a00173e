import pytest
import torch
from helpers import ROOT, build_config, build_mmengine_runner
from hypothesis import given, settings
from hypothesis import strategies as st

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError
from mmgdpp.utils.linked_settings import apply_linked_settings

BASE = 'mmgdpp::gdpp/dcgan-gdpp_folder.py'


def get_channels(cfg):
    model = resolve_config(cfg).model
    return model.generator.base_channels, model.discriminator.base_channels


@settings(max_examples=20)
@given(width=st.integers(1, 256), explicit_channels=st.integers(1, 64))
def test_explicit_override_wins_and_other_keys_are_derived(width, explicit_channels):
    options = {'size': 16, 'width': width, 'model.discriminator.base_channels': explicit_channels}
    assert get_channels(plugin.load_config(BASE, options)) == (2 * width, explicit_channels)


def test_learning_rates_scale_with_inverse_sqrt_width():
    def get_learning_rates(options):
        wrappers = resolve_config(resolve_config(plugin.load_config(BASE, options))).optim_wrapper
        return wrappers.generator.optimizer.lr, wrappers.discriminator.optimizer.lr

    generator_lr, discriminator_lr = get_learning_rates({})
    wide = {'width': 4 * plugin.load_config(BASE).width}
    assert get_learning_rates(wide) == (generator_lr / 2, discriminator_lr / 2)
    explicit = {**wide, 'optim_wrapper.generator.optimizer.lr': 0.01}
    assert get_learning_rates(explicit) == (0.01, discriminator_lr / 2)


def test_explicit_value_in_file_survives_later_width(tmp_path):
    path = tmp_path / 'child.py'
    path.write_text(f'_base_ = {BASE!r}\nmodel = dict(discriminator=dict(base_channels=12))')
    assert get_channels(plugin.load_config(path, {'size': 16, 'width': 4})) == (8, 12)


def test_resolved_config_can_be_resized(tmp_path):
    resolve_config(plugin.load_config(BASE, {'size': 16, 'width': 4})).dump(tmp_path / 'dumped.py')
    assert get_channels(plugin.load_config(tmp_path / 'dumped.py', {'width': 8})) == (16, 8)


def test_mmengine_runner_applies_size(photos, tmp_path):
    runner = build_mmengine_runner(build_config('dcgan', photos), tmp_path)
    assert runner.model.generator(torch.randn(2, 8)).shape == (2, 3, 16, 16)


def test_explicit_value_wins_in_config_that_adds_links(tmp_path):
    (tmp_path / 'child.py').write_text(
        f'_base_ = {BASE!r}\nwidth = 4\nsteps = 10\n'
        "train_cfg = dict(max_iters='${steps}', val_interval=5)\n"
        "linked = dict(steps=dict(written_for=10, keys=['train_cfg.val_interval']))\n"
        'model = dict(discriminator=dict(base_channels=12))'
    )
    cfg = plugin.load_config(tmp_path / 'child.py', {'steps': 30})
    loop = resolve_config(cfg).train_cfg
    assert (get_channels(cfg), loop.max_iters, loop.val_interval) == ((32, 12), 30, 15)


def test_config_of_earlier_release_follows_settings(tmp_path):
    stored = ROOT / 'tests/stored/v1/dcgan/dcgan-gdpp_folder.py'  # It has size=16 and width=2.
    assert get_channels(plugin.load_config(stored)) == (4, 2)
    assert get_channels(plugin.load_config(stored, {'size': 32, 'width': 3})) == (12, 3)
    unchanged = {'width': 3, 'model.discriminator.base_channels': 2}
    assert get_channels(plugin.load_config(stored, unchanged)) == (6, 2)
    (tmp_path / 'child.py').write_text(
        f'_base_ = {str(stored)!r}\nwidth = 4\nmodel = dict(discriminator=dict(base_channels=12))'
    )
    assert get_channels(plugin.load_config(tmp_path / 'child.py')) == (8, 12)


def test_size_may_be_pair():
    cfg = {'size': (48, 80), 'model': {'shape': '${size}', 'layers': [{'n': '${max(size) // 16}'}]}}
    apply_linked_settings(cfg)
    assert cfg['model'] == {'shape': (48, 80), 'layers': [{'n': 5}]}
    apply_linked_settings(cfg := cfg | {'size': 32})
    assert cfg['model'] == {'shape': 32, 'layers': [{'n': 2}]}


def test_names_and_paths_are_not_references():
    model = {'class_names': ['${width}'], 'data_root': '${HOME}'}
    apply_linked_settings(cfg := {'width': 2, 'model': model})
    assert cfg == {'width': 2, 'model': {'class_names': ['${width}'], 'data_root': '${HOME}'}}


@pytest.mark.parametrize(
    'expression', ['widht', 'width +', 'width / 0', 'size * 2', '9 ** 9 ** 9', 'exit()', '(1).real']
)
def test_invalid_reference_names_key(expression):
    with pytest.raises(InputError, match=r'model\.depth'):
        apply_linked_settings(
            {'size': (8, 8), 'width': 2, 'model': {'depth': f'${{{expression}}}'}}
        )
