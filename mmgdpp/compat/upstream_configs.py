"""Correct the errors in MMagic's GAN configs as each file is read.

A correction applies before the file is merged into a config that inherits it, so the user's own
values and overrides take precedence. Copies of these files elsewhere are not changed.
"""

from collections.abc import Callable
from fnmatch import fnmatch
from logging import WARNING
from pathlib import Path
from typing import Any

from mmengine import Config, print_log

from mmgdpp.compat.config_paths import CONFIG_ROOTS
from mmgdpp.utils.linked_settings import migrate_links
from mmgdpp.utils.nested import iter_dicts

_KEYED_TRANSFORMS = ('CenterCropLongEdge', 'NumpyPad', 'RandomCropLongEdge', 'Resize')


def _use_gt_key(config: dict) -> None:
    """The pipeline reads the key 'img', but the dataset and the model use 'gt'."""
    for part in iter_dicts(config):
        if part.get('type') == 'LoadImageFromFile':
            part['key'] = 'gt'
        elif part.get('type') in _KEYED_TRANSFORMS:
            part['keys'] = 'gt'
        elif part.get('type') == 'BasicImageDataset':
            part['data_prefix'] = {'gt': ''}


def _use_init_type(config: dict) -> None:
    """BigGAN-deep's networks take ``init_type``, not ``init_cfg``."""
    for network in (config['model']['generator'], config['model']['discriminator']):
        if 'init_cfg' in network:
            network['init_type'] = network.pop('init_cfg')['type']


def _use_ggan_loss(config: dict) -> None:
    """The config inherits DCGAN's model type, and with it DCGAN's loss."""
    config['model']['type'] = 'GGAN'


def _convert_decay_to_momentum(config: dict) -> None:
    """``momentum`` weights the new parameters, so a value near 1 disables the average."""
    ema_config = config['model']['ema_config']
    ema_config['momentum'] = 1 - ema_config['momentum']


def _track_validated_metrics(config: dict) -> None:
    """``save_best`` gives FID the wrong prefix, or names metrics that only the test computes."""
    hook = config['default_hooks']['checkpoint']
    prefixes = [metric['prefix'] for metric in config['val_evaluator']['metrics']]
    fid_key = next(f'{prefix}/fid' for prefix in prefixes if prefix.startswith('FID'))
    keys = [fid_key if key.endswith('/fid') else key for key in hook['save_best']]
    rules = zip(keys, hook['rule'], strict=True)
    validated_rules = {key: rule for key, rule in rules if key.partition('/')[0] in prefixes}
    hook.update(save_best=list(validated_rules), rule=list(validated_rules.values()))


def _remove_fixed_statistics(config: dict) -> None:
    """A fixed ``inception_pkl`` would supply one dataset's statistics to a run on another."""
    for metric in iter_dicts([config.get('val_evaluator'), config.get('test_evaluator')]):
        if str(metric.get('inception_pkl')).startswith(('./work_dirs', 'work_dirs')):
            del metric['inception_pkl']


def _remove_apex(config: dict) -> None:
    """MMagic 1.x has no code that reads ``apex_amp``."""
    if 'apex_amp' in config:
        del config['apex_amp']
        print_log(
            'MMagic does not read apex_amp, so this config trains in float32 without apex. For '
            "float16, inherit one of StyleGAN2's other fp16 configs.",
            level=WARNING,
        )


# A pattern of paths under MMagic's config directory, and the correction for those files.
CORRECTIONS: list[tuple[str, Callable[[dict], None]]] = [
    ('_base_/datasets/imagenet_*', _use_gt_key),
    ('biggan/biggan-deep_*', _use_init_type),
    ('biggan/biggan-deep_*', _use_gt_key),
    ('ggan/ggan_dcgan-archi_*', _use_ggan_loss),
    ('ggan/ggan_lsgan-archi_*', _track_validated_metrics),
    ('lsgan/*', _track_validated_metrics),
    ('sagan/*', _remove_fixed_statistics),
    ('sagan/*-bigGAN-sch_*', _convert_decay_to_momentum),
    ('sngan_proj/*', _remove_fixed_statistics),
    ('styleganv1/*', _remove_fixed_statistics),
    ('styleganv2/*-apex-*', _remove_apex),
    ('styleganv2/*_lsun-car-*', _use_gt_key),
    ('styleganv3/*_ada-*', _convert_decay_to_momentum),
]


def install() -> None:
    """Wrap ``Config._file2dict``, which reads one file and its bases, to apply ``CORRECTIONS``."""
    read_file, root = Config._file2dict, CONFIG_ROOTS['mmagic'].resolve()

    def read_and_correct(filename: str, *args: Any, **kwargs: Any) -> tuple[dict, str, dict]:
        config, text, environment = read_file(filename, *args, **kwargs)
        if (path := Path(filename).resolve()).is_relative_to(root):
            for pattern, correct in CORRECTIONS:
                if fnmatch(path.relative_to(root).as_posix(), pattern):
                    correct(config)
        if 'linked' in config:  # A dumped config's values must be recorded before any is replaced.
            config['linked'] = migrate_links(config)
        return config, text, environment

    Config._file2dict = staticmethod(read_and_correct)
