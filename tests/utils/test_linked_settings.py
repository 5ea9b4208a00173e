import torch
from helpers import build_config, build_mmengine_runner
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import resolve_config

BASE = 'mmgdpp::gdpp/dcgan-gdpp_folder.py'


def get_channels(cfg):
    model = resolve_config(cfg).model
    return model.generator.base_channels, model.discriminator.base_channels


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


def test_non_numeric_linked_key_is_not_rescaled():
    cfg = plugin.load_config(BASE, {'width': 8})
    cfg.model.update(noise_size=None, generator={**cfg.model.generator, 'noise_size': 5})
    assert resolve_config(cfg).model.noise_size is None
