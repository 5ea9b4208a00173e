"""Tiny variants of the projected config."""

import frozen_features  # noqa: F401  (registers TinyFeatures)
from helpers import NO_VALIDATION, QUIET_OPTIONS

from mmgdpp import plugin

CONDITIONAL = {'model.num_classes': 'auto'}
AUGMENTED = {'default_hooks.augment': {'type': 'DiffAugmentHook', 'ramp_epochs': 1, 'target': 0}}
VARIANTS = {
    'hinge': {},
    'conditional': CONDITIONAL | {'amp': 'bf16'},
    'lda': {'model.head': {'num_features': 4}} | AUGMENTED,
    'conditional-lda': CONDITIONAL | {'model.head': {'num_features': 4}},
}


def build_config(data, options=None):
    tiny_options = {
        'size': 16,
        'width': 4,
        'model.noise_size': 8,
        'model.generator.num_clusters': 4,
        'model.discriminator.features': {'type': 'TinyFeatures'},
        'model.discriminator.input_size': 16,
        'train_cfg.max_iters': 6,
        'train_dataloader.batch_size': 8,
        'train_dataloader.num_workers': 0,
        **NO_VALIDATION,
        **QUIET_OPTIONS,
    }
    name = 'mmgdpp::gdpp/projected-gdpp_folder.py'
    return plugin.load_config(name, tiny_options | (options or {}), str(data))
