import copy

import pytest
import torch
from helpers import (
    NO_VALIDATION,
    QUIET_OPTIONS,
    build_config,
    build_mmengine_runner,
    find_mismatched_keys,
    load_final_checkpoint,
    train_model,
)
from mmagic.registry import MODELS
from mmagic_families import narrow_stylegan_networks
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from mmgdpp import gdpp_loss, plugin
from mmgdpp.engine.config.resolution import apply_linked_settings
from mmgdpp.errors import InputError

GANS = ['dcgan', 'wgangp', 'pggan']
GDPP_DISABLED = {'default_hooks.gdpp': None}


@pytest.mark.parametrize('kind', [*GANS, 'vae'])
@pytest.mark.parametrize('real_features', ['reused', 'fresh'])
def test_zero_weight_is_bit_identical_to_no_hook(kind, real_features, photos, tmp_path):
    zero = {'default_hooks.gdpp.weight': 0, 'default_hooks.gdpp.real_features': real_features}
    hooked = train_model(kind, photos, tmp_path / 'zero', zero)
    train_model(kind, photos, tmp_path / 'off', GDPP_DISABLED)
    assert hooked.message_hub.get_scalar('train/gdpp_logdet').current() > 0
    assert not find_mismatched_keys(
        load_final_checkpoint(tmp_path / 'zero'), load_final_checkpoint(tmp_path / 'off')
    )


@pytest.mark.parametrize('kind', GANS)
def test_hook_supports_mmengine_runner(kind, photos, tmp_path):
    off, zero, on = (
        build_mmengine_runner(build_config(kind, photos, options), tmp_path / str(index))
        .train()
        .state_dict()
        for index, options in enumerate([GDPP_DISABLED, {'default_hooks.gdpp.weight': 0}, {}])
    )
    assert not find_mismatched_keys(off, zero)
    assert find_mismatched_keys(off, on)


def run_first_update(cfg, work_dir):
    """Return the state dict and the gradients after the generator's first update."""
    for count in ('discriminator_steps', 'generator_steps'):
        cfg.model.pop(count, None)
    gradients = {}

    def record_call(optimizer, *_):
        for parameter in optimizer.param_groups[0]['params']:
            if parameter.grad is not None:
                gradients[parameter] = parameter.grad.clone()

    with register_optimizer_step_pre_hook(record_call):
        model = plugin.train(cfg, work_dir, max_iters=1).model
    named = {name: gradients[p] for name, p in model.named_parameters() if p in gradients}
    return {'state': model.state_dict(), 'gradient': named}


def assert_only_the_generator_changes(cfg, tmp_path):
    baseline = copy.deepcopy(cfg)
    baseline.default_hooks.gdpp = None
    changed = find_mismatched_keys(
        run_first_update(cfg, tmp_path / 'on'), run_first_update(baseline, tmp_path / 'off')
    )
    assert any(path.startswith('/gradient/generator.') for path in changed)
    assert all(path.split('/')[2].startswith('generator') for path in changed), changed


@pytest.mark.parametrize('kind', [*GANS, 'ldgan', 'ldgan-cond'])
@pytest.mark.parametrize('real_features', ['reused', 'fresh'])
def test_only_generator_changes(kind, real_features, photos, tmp_path):
    hook = {'type': 'GDPPHook', 'real_features': real_features}
    assert_only_the_generator_changes(
        build_config(kind, photos, {'default_hooks.gdpp': hook}), tmp_path
    )


@pytest.mark.parametrize(
    ('fakes', 'layer'),
    [('reconstructions', 'output_layer'), ('prior', 'output_layer'), ('prior', None)],
)
def test_vae_encoder_receives_no_gdpp_gradient(fakes, layer, photos, tmp_path):
    cfg = build_config('vae', photos, {'default_hooks.gdpp': {'fakes': fakes, 'layer': layer}})
    assert_only_the_generator_changes(cfg, tmp_path)


def test_vae_default_reuses_reconstructions(photos, tmp_path):
    recorded = []

    def record_call(module, args, output):
        if type(module).__name__ in ('ConvEncoder', 'DCGANGenerator') and len(args[0]) == 8:
            recorded.append(output.detach() if torch.is_tensor(output) else args[0])

    with nn.modules.module.register_module_forward_hook(record_call):
        hub = train_model('vae', photos, tmp_path, max_iters=1).message_hub
    real, reconstruction = recorded
    expected = float(gdpp_loss(reconstruction, real))
    assert hub.get_scalar('train/gdpp_logdet').current() == pytest.approx(expected)


@pytest.mark.parametrize('kind', [*GANS, 'vae', 'ldgan'])
def test_auto_weight_matches_gradient_ratio(kind, photos, tmp_path):
    def compute_gradient(name, hook):
        cfg = build_config(kind, photos, {'default_hooks.gdpp': hook})
        gradients = run_first_update(cfg, tmp_path / name)['gradient']
        return torch.cat([g.flatten() for k, g in gradients.items() if k.startswith('generator.')])

    baseline, regularized = (
        compute_gradient('off', None),
        compute_gradient('on', {'type': 'GDPPHook', 'features': 'discriminator', 'ratio': 3}),
    )
    assert float((regularized - baseline).norm() / baseline.norm()) == pytest.approx(3, rel=1e-3)


@MODELS.register_module()
class CustomDiscriminator(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(3 * 32 * 32, 16), nn.Tanh(), nn.Linear(16, 1))


GENERATOR = {'type': 'DCGANGenerator', 'output_scale': 32, 'base_channels': 16, 'noise_size': 8}
UPSTREAM_MODELS = {
    'LSGAN': (
        {**GENERATOR, 'type': 'LSGANGenerator', 'input_scale': 8},
        {'type': 'LSGANDiscriminator', 'input_scale': 32, 'base_channels': 4},
    ),
    'GGAN': (
        GENERATOR,
        {
            'type': 'DCGANDiscriminator',
            'input_scale': 32,
            'output_scale': 4,
            'out_channels': 1,
            'base_channels': 4,
        },
    ),
    'SAGAN': (
        {'type': 'SAGANGenerator', 'output_scale': 32, 'base_channels': 16, 'num_classes': 3},
        {'type': 'ProjDiscriminator', 'input_scale': 32, 'base_channels': 16, 'num_classes': 3},
    ),
    'StyleGAN2': (
        {'type': 'StyleGANv2Generator', 'out_size': 8, 'style_channels': 16, 'num_mlps': 1},
        {'type': 'StyleGAN2Discriminator', 'in_size': 8},
    ),
    'DCGAN': (GENERATOR, {'type': 'CustomDiscriminator'}),
}


def build_upstream_config(name, photos, hook):
    size = 8 if name == 'StyleGAN2' else 32
    cfg = build_config('dcgan', photos, {'size': size, 'default_hooks.gdpp': hook})
    apply_linked_settings(cfg)
    generator, discriminator = UPSTREAM_MODELS[name]
    cfg.model = {
        'type': name,
        'generator': generator,
        'discriminator': discriminator,
        'data_preprocessor': {'type': 'DataPreprocessor'},
    }
    cfg.channels_last = False
    return cfg


@pytest.mark.parametrize('name', UPSTREAM_MODELS)
@pytest.mark.parametrize('real_features', ['reused', 'fresh'])
@narrow_stylegan_networks()
def test_upstream_gans_and_custom_discriminator(name, real_features, photos, tmp_path):
    hook = {'real_features': real_features, 'layer': '3' if name == 'DCGAN' else None}
    assert_only_the_generator_changes(build_upstream_config(name, photos, hook), tmp_path)


@pytest.mark.parametrize('name', ['SAGAN', 'StyleGAN2'])
@narrow_stylegan_networks()
def test_sagan_and_stylegan2_write_snapshots_and_samples(name, photos, tmp_path):
    cfg = build_upstream_config(name, photos, {})
    cfg.default_hooks.snapshot = {'type': 'SnapshotHook', 'num_samples': 8}
    plugin.train(cfg, tmp_path, max_iters=1)
    label = 1 if name == 'SAGAN' else None
    plugin.sample(plugin.load_model(tmp_path / 'final.pth'), 2, tmp_path / 'a.png', label=label)
    assert (tmp_path / 'samples/iter_1.png').exists() and (tmp_path / 'a.png').exists()


@pytest.mark.parametrize('layer', [None, 'head'])
def test_unknown_discriminator_or_layer_raises_before_training(layer, photos, tmp_path):
    with pytest.raises(InputError, match=r'CustomDiscriminator has no .*0, 1, 2, 3$'):
        plugin.train(build_upstream_config('DCGAN', photos, {'layer': layer}), tmp_path)
    assert not list(tmp_path.glob('*.pth'))


@pytest.mark.parametrize(
    ('hook', 'message'),
    [
        ({'form': 'eq4'}, 'No GDPP form'),
        ({'wieght': 1}, 'wieght'),
        ({'weight': -1}, '`weight` must be finite and >= 0'),
        ({'weight': 'Auto'}, 'or a number'),
        ({'ratio': -1}, '`ratio` must be'),
        ({'weight': 2, 'ratio': 2}, 'Remove one'),
        ({'fakes': 'noise'}, 'prior'),
    ],
)
def test_invalid_option_raises(hook, message, photos, tmp_path):
    with pytest.raises(InputError, match=message):
        train_model('dcgan', photos, tmp_path, {'default_hooks.gdpp': hook})


@pytest.mark.parametrize('real_features', ['reused', 'fresh'])
def test_logged_loss_uses_last_layer_inputs(real_features, photos, tmp_path):
    recorded = []

    def record_call(module, args):
        if isinstance(module, nn.Linear) and module.out_features == 1:
            recorded.append(args[0].detach())

    cfg = build_upstream_config(
        'DCGAN', photos, {'layer': '3', 'weight': 2, 'real_features': real_features}
    )
    with nn.modules.module.register_module_forward_pre_hook(record_call):
        hub = plugin.train(cfg, tmp_path, max_iters=1).message_hub
    # The discriminator's step passes fake then real, and the generator's step fake.
    assert len(recorded) == (3 if real_features == 'reused' else 4)
    expected = 2 * gdpp_loss(recorded[2], recorded[1 if real_features == 'reused' else 3])
    assert hub.get_scalar('train/loss_gdpp').current() == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ('hook', 'options'),
    [({}, {'standardize': True}), ({'standardize': False}, {}), ({'layer': 'decision'}, {})],
)
def test_wgan_gp_uses_standardized_feature_map(hook, options, photos, tmp_path):
    recorded = []

    def record_call(module, args):
        if type(module).__name__.endswith('DecisionHead'):
            recorded.append(args[0].detach())

    cfg = build_config('wgangp', photos, {'default_hooks.gdpp': {'real_features': 'fresh', **hook}})
    cfg.model.pop('discriminator_steps', None)
    with nn.modules.module.register_module_forward_pre_hook(record_call):
        hub = plugin.train(cfg, tmp_path, max_iters=1).message_hub
    expected = float(gdpp_loss(*recorded[-2:], **options))
    assert hub.get_scalar('train/gdpp_logdet').current() == pytest.approx(expected)


def test_hook_supports_lda_head_features(photos, tmp_path):
    hook = {'type': 'GDPPHook', 'layer': 'output_layer.features', 'form': 'paper'}
    assert_only_the_generator_changes(
        build_config('ldgan', photos, {'default_hooks.gdpp': hook}), tmp_path
    )


def test_compiled_step_supports_auto_weight(tmp_path):
    options = {**QUIET_OPTIONS, **NO_VALIDATION, 'compile': {'backend': 'aot_eager'}}
    cfg = plugin.load_config('mmgdpp::gdpp/mlp-gdpp_grid.py', options)
    hub = plugin.train(cfg, tmp_path, max_iters=4).message_hub
    assert hub.get_scalar('train/gdpp_weight').current() > 0
