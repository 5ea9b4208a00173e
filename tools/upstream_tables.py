"""MMagic's own configs with only the README's lines added, shrunk to 32x32 flowers on a CPU.

Their losses, optimizers, learning rates and update counts are unchanged.
"""

from experiments import Experiment, Options, Table
from photo_tables import COLUMNS, SHORT_PGGAN_SCHEDULE, TEST_METRIC, TRAINING_SECONDS

_README_LINES: Options = {
    'custom_imports': {'imports': ['mmgdpp.plugin']},
    'default_hooks.gdpp': {'type': 'GDPPHook'},
}


def _build_loader(sampler: str) -> Options:
    dataset = {'type': 'ImageFolder', 'data_root': None, 'size': 32}
    return {'_delete_': True, 'batch_size': 16, 'sampler': {'type': sampler}, 'dataset': dataset}


_SHORT_RUN: Options = {
    'train_dataloader': _build_loader('InfiniteSampler'),
    'test_dataloader': _build_loader('DefaultSampler'),
    'val_cfg': None,
    # The configs' moving averages span more steps than these runs have.
    'test_evaluator.metrics': [TEST_METRIC | {'sample_model': 'orig'}],
    'custom_hooks': [],
    'default_hooks.checkpoint.save_best': None,
}


def _build_table(config: str, generator: Options, discriminator: Options, **options: int) -> Table:
    overrides = _README_LINES | _SHORT_RUN
    overrides |= {'model': {'generator': generator, 'discriminator': discriminator, **options}}
    if 'pggan' in config:
        overrides |= SHORT_PGGAN_SCHEDULE
    rows = {
        name: Experiment(f'mmagic::{config}', overrides, 'flowers64', name == 'No GDPP')
        for name in ('No GDPP', 'GDPP')
    }
    return Table(rows, COLUMNS, (1,), TRAINING_SECONDS)


_PGGAN_CHANNELS = {'base_channels': 512, 'max_channels': 32}
UPSTREAM_TABLES = {
    'mmagic-dcgan': _build_table(
        'dcgan/dcgan_1xb128-300kiters_celeba-cropped-64.py',
        {'output_scale': 32, 'base_channels': 128},
        {'input_scale': 32, 'base_channels': 32},
    ),
    'mmagic-wgangp': _build_table(
        'wgan-gp/wgangp_GN_1xb64-160kiters_celeba-cropped-128x128.py',
        {'out_scale': 32, 'width': 8},
        {'in_scale': 32, 'width': 8},
    ),
    'mmagic-pggan': _build_table(
        'pggan/pggan_8xb4-12Mimgs_celeba-cropped-128x128.py',
        {'out_scale': 32, **_PGGAN_CHANNELS},
        {'in_scale': 32, **_PGGAN_CHANNELS},
        noise_size=128,
    ),
    'mmagic-stylegan2': _build_table(
        'styleganv2/stylegan2_c2_8xb4-800kiters_ffhq-256x256.py',
        {'type': 'ScalableStyleGAN2Generator', 'out_size': 32, 'width': 8, 'style_channels': 32},
        {'type': 'ScalableStyleGAN2Discriminator', 'in_size': 32, 'width': 8},
    ),
}
