import pytest
from mmagic_families import FAMILIES, LDGAN_LINES, build_family_config

from mmgdpp import plugin
from mmgdpp.errors import InputError

STYLEGAN_PENALTIES = 'path length penalty, R1 penalty'
# For each family that trains: one regularizer that remains, and all that are not applied.
SUPPORTED = {
    'DCGAN': ('BatchNorm', 'none'),
    'LSGAN': ('BatchNorm', 'none'),
    'GGAN': ('BatchNorm', 'none'),
    'WGAN-GP': ('GroupNorm', 'gradient penalty'),
    'PGGAN': ('minibatch standard deviation', 'drift penalty, gradient penalty'),
    'StyleGAN': ('style mixing', 'R1 penalty'),
    'StyleGAN2': ('equalized learning rate', STYLEGAN_PENALTIES),
    'StyleGAN3': ('minibatch standard deviation', STYLEGAN_PENALTIES),
}


def train_family(family, directory, options=None):
    options = {'log_level': 'INFO', 'default_hooks.balancing.max_steps': 1, **(options or {})}
    cfg = build_family_config(family, directory, LDGAN_LINES, options)
    return plugin.train(cfg, directory / 'run', max_iters=cfg.model.get('discriminator_steps', 1))


def read_regularizers(directory):
    log = next(directory.rglob('*.log')).read_text()
    return log.partition('Regularizers kept: ')[2].partition('.\n')[0].split('. Not applied: ')


@pytest.mark.parametrize('family', SUPPORTED)
def test_family_trains_and_logs_its_regularizers(family, tmp_path):
    runner = train_family(family, tmp_path)
    kept, omitted = read_regularizers(tmp_path)
    assert SUPPORTED[family][0] in kept and omitted == SUPPORTED[family][1]
    assert runner.message_hub.get_scalar('train/lambda').current() > 0
    assert 'train/loss_gen' in runner.message_hub.log_scalars
    assert not any(optimizer.skipped for optimizer in runner.optimizers)
    if family == 'StyleGAN3':
        buffers = runner.model.generator.named_buffers()
        assert {bool(value != 1) for name, value in buffers if 'magnitude_ema' in name} == {True}


@pytest.mark.parametrize('family', sorted(FAMILIES.keys() - SUPPORTED.keys()))
def test_other_family_is_rejected_with_the_reason(family, tmp_path):
    is_conditional = FAMILIES[family].is_conditional
    options = {'model.num_classes': 1000} if is_conditional else {}  # As in ImageNet's metadata.
    with pytest.raises(InputError, match='takes no labels' if is_conditional else 'use ADA'):
        train_family(family, tmp_path, options)
    assert not list(tmp_path.rglob('*.pth'))


def test_unconditional_sngan_keeps_spectral_normalization(tmp_path):
    options = {f'model.{network}.num_classes': 0 for network in ('generator', 'discriminator')}
    train_family(
        'SNGAN', tmp_path, options | {'model.num_classes': None, 'model.generator.use_cbn': False}
    )
    assert "discriminator's spectral normalization" in read_regularizers(tmp_path)[0]
