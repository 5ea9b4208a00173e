"""Small models for the tests of sampling and export."""

import torch
from helpers import MODEL_KINDS, ROOT
from mmagic.registry import MODELS
from mmengine import DefaultScope

from mmgdpp import plugin

_UNTRAINED_MODELS = {
    'stylegan2': {
        'type': 'StyleGAN2',
        'generator': {
            'type': 'ScalableStyleGAN2Generator',
            'width': 2,
            'out_size': 8,
            'style_channels': 8,
            'num_mlps': 1,
        },
    },
    'sagan': {
        'type': 'SAGAN',
        'noise_size': 8,
        'num_classes': 3,
        'generator': {
            'type': 'SAGANGenerator',
            'output_scale': 32,
            'base_channels': 8,
            'noise_size': 8,
            'with_spectral_norm': True,
        },
    },
    'negatives': {
        'type': 'LDGAN',
        'num_classes': 3,
        'generated_classes': [0, 2],
        'generator': {'type': 'DCGANGenerator', 'output_scale': 8, 'base_channels': 8},
        'discriminator': {
            'type': 'DCGANDiscriminator',
            'input_scale': 8,
            'output_scale': 4,
            'out_channels': 1,
            'base_channels': 2,
        },
    },
    'points': {
        'type': 'DCGAN',
        'data_preprocessor': {'type': 'PointPreprocessor'},
        'generator': {'type': 'MLPGenerator', 'noise_size': 4, 'width': 8},
    },
}
IMAGE_KINDS = [*MODEL_KINDS, 'stylegan2', 'sagan']


def get_stored_checkpoint(kind):
    return ROOT / 'tests/stored/v1' / kind / 'iter_60.pth'


def build_model(kind):
    """Load a stored model, or build one whose output depends visibly on all of its inputs."""
    if kind in MODEL_KINDS:
        return plugin.load_model(get_stored_checkpoint(kind)).cpu()
    with DefaultScope.overwrite_default_scope('mmagic'):
        model = MODELS.build(
            {'data_preprocessor': {'type': 'DataPreprocessor'}, **_UNTRAINED_MODELS[kind]}
        )
    with torch.no_grad():
        for parameter in model.generator.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
        for _ in range(20 * (kind == 'sagan')):  # Estimate spectral norms and batch statistics.
            model.generator(None, num_batches=4)
    return model.eval()
