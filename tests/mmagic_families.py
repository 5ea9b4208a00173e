"""MMagic's training config of each GAN family, shrunk so that a few steps run on a CPU."""

from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import pytest
from mmagic.models.editors import stylegan1, stylegan2
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import set_data_root
from mmgdpp.utils.nested import iter_dicts

CLASS_COUNT = 3
GDPP_LINES = "default_hooks = dict(gdpp=dict(type='GDPPHook'))"
BOTH_TERMS_LINES = (
    "default_hooks = dict(gdpp=dict(type='GDPPHook', pretrained=dict(input_size=8), "
    "features=['discriminator', 'resnet18.tv_in1k']))"
)
LDGAN_LINES = (
    "model = dict(type='LDGAN')\ndefault_hooks = dict(balancing=dict(type='DynamicBalancingHook'))"
)
# Upper limits on options that would delay the first generator update or the average.
_LIMITS = {'accumulative_counts': 2, 'discriminator_steps': 2, 'start_iter': 1}


class Family(NamedTuple):
    """One of MMagic's configs, with the image size and the `model` options that shrink it."""

    config: str
    size: int
    model: dict
    is_conditional: bool = False


def _build_network_options(**options):
    return {
        f'{network}.{key}': value
        for network in ('generator', 'discriminator')
        for key, value in options.items()
    }


def _build_scales(size):
    return {'generator.output_scale': size, 'discriminator.input_scale': size}


def _build_conditional(config, model=None):
    shared = _build_network_options(base_channels=8, num_classes=CLASS_COUNT)
    options = {'num_classes': CLASS_COUNT, **_build_scales(32), **shared, **(model or {})}
    return Family(config, 32, options, is_conditional=True)


def _build_growth(first_scale):
    """With batches of 4, the second scale starts at the third step and fades in for four."""
    kimgs = {'_delete_': True, str(first_scale): 0.007, str(2 * first_scale): 1}
    return {'nkimgs_per_scale': kimgs, 'transition_kimgs': 0.016}


_LSGAN_NETWORKS = _build_scales(32) | _build_network_options(base_channels=8)
_STYLEGAN3 = {
    'generator.out_size': 16,
    'generator.noise_size': 16,
    'generator.style_channels': 16,
    'generator.synthesis_cfg': {'channel_max': 4, 'num_layers': 4, 'margin_size': 2},
    'discriminator.in_size': 16,
}
FAMILIES = {
    'DCGAN': Family(
        'dcgan/dcgan_1xb128-300kiters_celeba-cropped-64.py',
        16,
        _build_scales(16) | _build_network_options(base_channels=16),
    ),
    'LSGAN': Family(
        'lsgan/lsgan_lsgan-archi_lr1e-4-1xb64-10Mimgs_lsun-bedroom-128x128.py', 32, _LSGAN_NETWORKS
    ),
    'GGAN': Family(
        'ggan/ggan_lsgan-archi_lr1e-4-1xb128-20Mimgs_lsun-bedroom-64x64.py', 32, _LSGAN_NETWORKS
    ),
    'WGAN-GP': Family(
        'wgan-gp/wgangp_GN_1xb64-160kiters_celeba-cropped-128x128.py',
        8,
        {'generator.out_scale': 8, 'discriminator.in_scale': 8, **_build_network_options(width=8)},
    ),
    'PGGAN': Family(
        'pggan/pggan_8xb4-12Mimgs_celeba-cropped-128x128.py',
        8,
        {'generator.out_scale': 8, 'discriminator.in_scale': 8, 'noise_size': 8}
        | _build_network_options(max_channels=8)
        | _build_growth(4),
    ),
    'SNGAN': _build_conditional(
        'sngan_proj/sngan-proj_wReLUinplace_Glr2e-4_Dlr5e-5_ndisc5-2xb128_imagenet1k-128x128.py'
    ),
    'SAGAN': _build_conditional(
        'sagan/sagan_woReLUinplace-Glr1e-4_Dlr4e-4_noaug-ndisc1-8xb32-bigGAN-sch_imagenet1k-128x128.py',
        {'generator.attention_after_nth_block': 2},
    ),
    'BigGAN': _build_conditional(
        'biggan/biggan_ajbrock-sn_8xb32-1500kiters_imagenet1k-128x128.py',
        _build_network_options(base_channels=2),
    ),
    # MMagic's BigGAN-deep configs only evaluate, so this one takes BigGAN's training settings.
    'BigGAN-deep': _build_conditional(
        'biggan/biggan-deep_cvt-hugging-face-rgb_imagenet1k-128x128.py',
        _build_network_options(base_channels=2),
    ),
    'StyleGAN': Family(
        'styleganv1/styleganv1_ffhq-256x256_8xb4-25Mimgs.py',
        16,
        {'generator.out_size': 16, 'discriminator.in_size': 16, 'generator.num_mlps': 1}
        | {'style_channels': 16, 'generator.style_channels': 16}
        | _build_growth(8),
    ),
    'StyleGAN2': Family(
        'styleganv2/stylegan2_c2_8xb4-800kiters_ffhq-256x256.py',
        8,
        {'generator.out_size': 8, 'discriminator.in_size': 8}
        | {'generator.style_channels': 16, 'generator.num_mlps': 1},
    ),
    'StyleGAN3': Family(
        'styleganv3/stylegan3-t_gamma2.0_8xb4-fp16-noaug_ffhq-256x256.py', 16, _STYLEGAN3
    ),
    'StyleGAN3-ADA': Family(
        'styleganv3/stylegan3-r_ada-gamma3.3_8xb4-fp16_metfaces-1024x1024.py',
        8,
        _STYLEGAN3
        | {'generator.out_size': 8, 'discriminator.in_size': 8}
        | {'discriminator.data_aug': {'augment_initial_p': 0.5, 'update_interval': 1}},
    ),
}


@contextmanager
def narrow_stylegan_networks():
    """Build MMagic's StyleGAN and StyleGAN2 networks with 16 channels instead of 512.

    Their channel tables are literals, so this replaces that constant in each constructor.
    """
    with pytest.MonkeyPatch.context() as patch:
        for network in (
            stylegan1.StyleGAN1Generator,
            stylegan1.StyleGAN1Discriminator,
            stylegan2.StyleGAN2Generator,
            stylegan2.StyleGAN2Discriminator,
        ):
            code = network.__init__.__code__
            constants = tuple(16 if value == 512 else value for value in code.co_consts)
            patch.setattr(network.__init__, '__code__', code.replace(co_consts=constants))
        yield


def write_family_data(family, directory):
    """Write 12 images of the family's size; in ImageNet's layout if it is conditional."""
    spec, root = FAMILIES[family], Path(directory, 'data')
    image_directory = root / 'train' if spec.is_conditional else root
    if not root.exists():
        image_directory.mkdir(parents=True)
        for index in range(12):
            make_image(index, (spec.size, spec.size)).save(image_directory / f'{index}.png')
        if spec.is_conditional:
            (root / 'meta').mkdir()
            lines = (f'{index}.png {index % CLASS_COUNT}\n' for index in range(12))
            (root / 'meta/train.txt').write_text(''.join(lines))
    return root


def write_user_config(base, directory, lines=GDPP_LINES):
    """Write the README's config for one of MMagic's configs, and return its path."""
    path = Path(directory, 'user_config.py')
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"_base_ = 'mmagic::{base}'\ncustom_imports = dict(imports=['mmgdpp.plugin'])\n{lines}\n"
    )
    return path


def build_family_config(family, directory, lines=BOTH_TERMS_LINES, options=None):
    """Return the shrunk config of `family` for 4 steps, writing its data to `directory`/data.

    It keeps the upstream hooks, average and regularizers. Validation, whose metrics download
    networks, is off. Use a subdirectory of `directory` as the work directory, and train
    within `narrow_stylegan_networks()`.
    """
    spec = FAMILIES[family]
    path = write_user_config(spec.config, directory, lines)
    cfg = plugin.load_config(path)
    if cfg.train_cfg is None:
        trainable = plugin.load_config(f'mmagic::{FAMILIES["BigGAN"].config}')
        cfg.update(
            {key: trainable[key] for key in ('train_cfg', 'train_dataloader', 'optim_wrapper')}
        )
    cfg.merge_from_dict(
        {f'model.{key}': deepcopy(value) for key, value in spec.model.items()}
        | {'train_cfg.max_iters': 4, 'train_dataloader.batch_size': 4, 'log_level': 'ERROR'}
        | {'load_from': None, 'val_cfg': None, 'default_hooks.snapshot': None}
    )
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False)
    set_data_root(cfg, str(write_family_data(family, directory)))
    for stage in ('train', 'val', 'test'):
        _shrink_dataloader(cfg.get(f'{stage}_dataloader'), spec.size)
    for part in iter_dicts([cfg.model, cfg.optim_wrapper]):
        for key, limit in _LIMITS.items():
            if key in part:
                part[key] = min(part[key], limit)
    cfg.merge_from_dict(deepcopy(options or {}))
    return cfg


def _shrink_dataloader(dataloader, size):
    for part in iter_dicts(dataloader):
        if str(part.get('type')).endswith('Resize'):
            part['scale'] = (size, size)
        if 'gpu_samples_base' in part:
            part['gpu_samples_per_scale'] = {}
            part.update(gpu_samples_base=4, len_per_stage=-1)
