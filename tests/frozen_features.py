"""A small frozen network for GDPP, and tiny configs that use it with adaptive augmentation."""

import helpers
from mmagic.registry import MODELS
from torch import nn

from mmgdpp import plugin


@MODELS.register_module()
class TinyFeatures(nn.Module):
    channel_count = 6

    def __init__(self, channels=3):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(channels, self.channel_count, 4, 4), nn.Tanh())

    def forward(self, images):
        return self.layers(images)


def build_hooks(channels=3, **gdpp_options):
    features = ['discriminator', {'type': 'TinyFeatures', 'channels': channels}]
    gdpp = {'type': 'GDPPHook', 'features': features, 'pretrained': {'input_size': 16}}
    return {
        'gdpp': gdpp | gdpp_options,
        'augment': {'type': 'DiffAugmentHook', 'ramp_epochs': 1, 'target': 0},
    }


def build_config(kind, data, options=None, **hook_options):
    if kind == 'stylegan2':
        tiny_options = {
            'size': 8,
            'width': 1,
            'model.generator.style_channels': 8,
            'model.loss_config.r1_interval': 3,
            'train_dataloader.batch_size': 4,
            'train_dataloader.num_workers': 0,
            **helpers.NO_VALIDATION,
            **helpers.QUIET_OPTIONS,
        }
        cfg = plugin.load_config('mmgdpp::gdpp/stylegan2-gdpp_folder.py', tiny_options, str(data))
    else:
        cfg = helpers.build_config(kind, data)
    cfg.default_hooks.update(gdpp=None, augment=None)
    cfg.default_hooks.update(build_hooks(**hook_options))
    if kind == 'vae':
        cfg.default_hooks.augment = None
    cfg.merge_from_dict({'train_cfg.max_iters': 8, 'param_scheduler': None, **(options or {})})
    return cfg
