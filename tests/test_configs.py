"""Every shipped config builds, trains and evaluates on small datasets in the published formats."""

import math
import shutil
import struct

import mmagic
import pytest
from frozen_features import TinyFeatures, build_config
from helpers import ROOT
from replay import TINY_TIMM_MODEL, write_tiny_timm_weights

from mmgdpp import plugin
from mmgdpp.compat.config_paths import CONFIG_ROOTS
from mmgdpp.engine.config.resolution import iter_dataset_configs, set_data_root
from mmgdpp.models.sampling import Sampler

CONFIG_NAMES = sorted(
    str(path.relative_to(ROOT / 'configs'))
    for path in (ROOT / 'configs').rglob('*.py')
    if '_base_' not in path.parts
)
DIRECTORY_DATASET_TYPES = ('ImageFolder', 'BasicImageDataset', 'GrowScaleImgDataset')


@pytest.fixture(scope='module')
def small_data_root(published, tmp_path_factory):
    """The published datasets with 256 MNIST images per split, to shorten classifier training."""
    data_root = shutil.copytree(published, tmp_path_factory.mktemp('small') / 'data')
    image_count = 256
    for pattern, header_size, item_size in (('*-idx3-ubyte', 16, 28 * 28), ('*-idx1-ubyte', 8, 1)):
        for path in (data_root / 'MNIST' / 'raw').glob(pattern):
            content = bytearray(path.read_bytes()[: header_size + image_count * item_size])
            struct.pack_into('>i', content, 4, image_count)
            path.write_bytes(content)
    return data_root


@pytest.fixture(scope='module')
def weights_path(tmp_path_factory):
    """Weights of a tiny network that replaces the pretrained feature extractors."""
    return write_tiny_timm_weights(tmp_path_factory.mktemp('weights'))


def shrink_config(cfg, photos, data_root, weights_path):
    """Reduce the channel, sample and step counts, keeping the architecture and the image size."""
    for dataset in iter_dataset_configs(cfg):
        if dataset.type in ('GaussianMixture', 'StackedMNIST'):
            dataset.length = 256
        if dataset.type == 'GrowScaleImgDataset':
            dataset.update(gpu_samples_per_scale={'4': 4}, len_per_stage=-1)
    if dataset.type in DIRECTORY_DATASET_TYPES:
        set_data_root(cfg, str(photos / 'cats' if dataset.type == 'BasicImageDataset' else photos))
    elif 'data_root' in dataset:
        set_data_root(cfg, str(data_root))
    if 'width' in cfg:
        cfg.width = 2
    else:
        for network in (cfg.model.generator, cfg.model.discriminator):
            reduce_channels(network)
    for dataloader in filter(None, (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader)):
        dataloader.update(batch_size=4, num_workers=0, persistent_workers=False)
    for evaluator in filter(None, (cfg.val_evaluator, cfg.test_evaluator)):
        for metric in evaluator.metrics:
            metric.update(
                {'real_nums': 2, 'steps': 1} if metric.type == 'IvO' else {'fake_nums': 4}
            )
            metric.pop('min_steps', None)
            if metric.get('features', '').startswith(('inception', 'dinov2')):
                metric.update(prefix=metric.features, input_size=32, weights=weights_path)
                metric.features = TINY_TIMM_MODEL
            if metric.type == 'LDAProbe':
                metric.update(steps=3, fake_nums=30)
            if metric.type == 'FeatureMetrics' and 'measures' not in metric:
                metric.measures = ['kid', 'coverage']  # FID on 768 features is slow.
    cfg.merge_from_dict({'default_hooks.snapshot': None, 'log_level': 'ERROR'})
    tiny_features = {'type': TinyFeatures.__name__}  # Avoids a download.
    if cfg.model.type == 'ProjectedGAN':
        cfg.model.discriminator.update(features=tiny_features, input_size=16)
    elif 'features' in (cfg.get('default_hooks', {}).get('gdpp') or {}):
        cfg.default_hooks.gdpp.features[-1] = tiny_features


def reduce_channels(network):
    if 'layers' in network:
        network.layers = [
            (kernel, stride, min(channels, 3)) for kernel, stride, channels in network.layers
        ]
    elif network.type.startswith('WGANGP'):
        network.width = 1
    elif network.type.startswith('PGGAN'):
        network.update(base_channels=512, max_channels=2)
    elif network.type.startswith('DCGAN'):
        network.base_channels = 16 if 'Generator' in network.type else 2


@pytest.mark.parametrize('name', CONFIG_NAMES)
def test_config_trains_and_evaluates(
    name, photos, small_data_root, weights_path, any_cifar_files, tmp_path
):
    cfg = plugin.load_config(f'mmgdpp::{name}')
    shrink_config(cfg, photos, small_data_root, weights_path)
    runner = plugin.train(cfg, tmp_path, max_iters=5)
    logged_scalars = {
        key: history.current() for key, history in runner.message_hub.log_scalars.items()
    }
    has_gdpp = 'gdpp' in name.split('/')[-1] or name == 'ldgan/ldgan-cond_folder.py'
    assert ('train/loss_gdpp' in logged_scalars) == has_gdpp
    assert not any(optimizer.skipped for optimizer in runner.optimizers)
    assert all(map(math.isfinite, logged_scalars.values()))
    if cfg.test_evaluator != cfg.val_evaluator and '1024' not in name:
        metric_values = plugin.evaluate(cfg, tmp_path / 'final.pth')
        assert metric_values and all(map(math.isfinite, metric_values.values()))


def test_upstream_dcgan_wgangp_and_pggan_configs_have_gdpp_variants():
    upstream_names = [
        path.name
        for directory in ('dcgan', 'wgan-gp', 'pggan')
        for path in (CONFIG_ROOTS['mmagic'] / directory).glob('*.py')
    ]
    assert len(upstream_names) == 8, mmagic.__version__
    assert {f'gdpp/mmagic/{name.replace("_", "-gdpp_", 1)}' for name in upstream_names} <= set(
        CONFIG_NAMES
    )


@pytest.mark.parametrize('kind', ['dcgan', 'wgangp', 'pggan', 'vae', 'ldgan', 'stylegan2'])
def test_channels_setting_gives_grayscale_model(kind, photos, tmp_path):
    cfg = build_config(kind, photos, {'channels': 1}, channels=1)
    assert Sampler(plugin.train(cfg, tmp_path, max_iters=4).model).shape[0] == 1


def test_configs_start_with_one_line_description():
    for path in (ROOT / 'configs').rglob('*.py'):
        first_line = path.read_text(encoding='utf-8').splitlines()[0]
        assert first_line.startswith('# ') and first_line.endswith('.'), path


@pytest.mark.parametrize('name', ['gdpp/mlp-gdpp_grid.py', 'ldgan/paper/ldgan-cond_lsun.py'])
def test_dataloader_overrides_are_independent(name):
    options = {'val_dataloader.batch_size': 3, 'val_dataloader.dataset.type': 'Digits'}
    actual = plugin.load_config(f'mmgdpp::{name}', options)
    expected = plugin.load_config(f'mmgdpp::{name}')
    actual.val_dataloader.sampler.shuffle = False
    assert actual.val_dataloader.batch_size == 3
    assert actual.train_dataloader == expected.train_dataloader
    assert actual.test_dataloader == expected.test_dataloader


@pytest.mark.parametrize('model_name', ['dcgan', 'wgangp', 'pggan', 'vae', 'stylegan2'])
@pytest.mark.parametrize('size', [8, 128])
def test_size_and_width_reach_networks(model_name, size, photos, tmp_path):
    parameter_counts = []
    for width in (2, 4):
        options = {
            'size': size,
            'width': width,
            'train_dataloader.batch_size': 4,
            'log_level': 'ERROR',
        }
        cfg = plugin.load_config(f'mmgdpp::gdpp/{model_name}-gdpp_folder.py', options, str(photos))
        cfg.merge_from_dict(
            {
                'train_cfg.val_begin': 9,
                'default_hooks.gdpp.features': 'discriminator',
                'default_hooks.snapshot': None,
                'train_dataloader.num_workers': 0,
            }
        )
        model = plugin.train(cfg, tmp_path / str(width), max_iters=1).model
        assert Sampler(model).shape == (3, size, size)
        parameter_counts.append(
            sum(parameter.numel() for parameter in model.generator.parameters())
        )
    assert parameter_counts[1] > 1.5 * parameter_counts[0]
