import pytest
import torch
from frozen_features import build_config
from helpers import find_mismatched_keys, load_final_checkpoint
from torch.nn.modules.module import register_module_forward_hook

from mmgdpp import DiffAugment, plugin
from mmgdpp.engine.hooks import DiffAugmentHook
from mmgdpp.errors import InputError

NO_GDPP = {'default_hooks.gdpp': None}


@pytest.mark.parametrize(
    ('kind', 'call_count'), [('dcgan', 3), ('pggan', 4), ('ldgan', 3), ('stylegan2', 4)]
)
def test_every_discriminator_input_is_augmented(kind, call_count, photos, tmp_path):
    augmented, received = [], []

    def record_call(module, args, output):
        if isinstance(module, DiffAugment):
            assert not torch.equal(args[0], output)
            augmented.append(output)
        elif type(module).__name__.endswith('Discriminator') and torch.is_grad_enabled():
            received.append(args[0])

    cfg = build_config(kind, photos, {'default_hooks.augment.probability': 1, **NO_GDPP})
    with register_module_forward_hook(record_call):
        model = plugin.train(cfg, tmp_path, max_iters=1).model
    assert len(received) == call_count
    assert list(map(id, received)) == list(map(id, augmented))
    assert not model.discriminator._forward_pre_hooks


def test_zero_probability_is_bit_identical_to_no_hook_with_gdpp(photos, tmp_path):
    """GDPP must still recognize the real batch, or it would compute fresh real features."""
    for name, augment in (('on', {'type': 'DiffAugmentHook', 'probability': 0}), ('off', None)):
        cfg = build_config('dcgan', photos, features='discriminator')
        cfg.default_hooks.augment = augment
        plugin.train(cfg, tmp_path / name)
    on, off = (load_final_checkpoint(tmp_path / name)['state_dict'] for name in ('on', 'off'))
    assert not find_mismatched_keys(on, off)


@pytest.mark.parametrize(('discriminator_lr', 'is_overfitting'), [(1e-2, True), (0, False)])
def test_probability_increases_only_if_the_discriminator_separates(
    discriminator_lr, is_overfitting, photos, tmp_path
):
    options = {
        'optim_wrapper.generator.optimizer.lr': 0,
        'optim_wrapper.discriminator.optimizer.lr': discriminator_lr,
        'default_hooks.augment': {'ramp_epochs': 10, 'target': 0.6},
        **NO_GDPP,
    }
    runner = plugin.train(build_config('dcgan', photos, options), tmp_path, max_iters=30)
    probability = runner.message_hub.get_scalar('train/augment_probability').current()
    assert probability > 0.1 if is_overfitting else probability < 0.02


def test_model_without_discriminator_raises(photos, tmp_path):
    cfg = build_config('vae', photos)
    cfg.default_hooks.augment = {'type': 'DiffAugmentHook'}
    with pytest.raises(InputError, match=r'got VAE. Set default_hooks.augment=None'):
        plugin.train(cfg, tmp_path)


def test_invalid_ramp_raises():
    with pytest.raises(InputError, match='ramp_epochs'):
        DiffAugmentHook(ramp_epochs=0)
