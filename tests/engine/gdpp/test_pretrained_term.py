"""GDPP on pretrained features, through the Runner."""

import shutil

import numpy as np
import pytest
import torch
from frozen_features import TinyFeatures, build_config
from helpers import build_mmengine_runner, find_mismatched_keys, load_final_checkpoint
from mmagic.registry import HOOKS
from mmengine.hooks import Hook
from PIL import Image

from mmgdpp import plugin
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel
from mmgdpp.engine.hooks import GDPPHook
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler

FROZEN_ONLY = {'features': {'type': 'TinyFeatures'}}


def get_logged_value(runner, name):
    return runner.message_hub.get_scalar(f'train/{name}').current()


def get_kernel(runner):
    hook = next(hook for hook in runner.hooks if isinstance(hook, GDPPHook))
    return hook.terms[-1].kernel


@pytest.fixture
def computed_sizes(monkeypatch, tmp_path):
    """The image size of each real kernel that is computed, starting from an empty cache."""
    monkeypatch.setenv('MMGDPP_CACHE', str(tmp_path / 'cache'))
    sizes, compute_statistics = [], PretrainedKernel.compute_statistics

    def record_size(self, batches):
        batches = list(batches)
        sizes.append(batches[0][0].shape[-1])
        return compute_statistics(self, batches)

    monkeypatch.setattr(PretrainedKernel, 'compute_statistics', record_size)
    return sizes


@pytest.mark.parametrize(
    'kind', ['dcgan', 'wgangp', 'pggan', 'vae', 'ldgan-cond', 'ldgan-pggan', 'stylegan2']
)
def test_both_terms_train_and_resume_exactly(kind, photos, tmp_path):
    runner = plugin.train(build_config(kind, photos), tmp_path / 'whole')
    for name in ('gdpp_logdet', 'gdpp_weight', 'gdpp_pretrained', 'gdpp_pretrained_weight'):
        assert 0 < get_logged_value(runner, name) < np.inf
    for max_iters in (5, 8):
        plugin.train(
            build_config(kind, photos), tmp_path / 'parts', resume=True, max_iters=max_iters
        )
    expected, actual = (load_final_checkpoint(tmp_path / name) for name in ('whole', 'parts'))
    assert expected['gdpp_pretrained']['kernel']['average'].any()
    assert kind == 'vae' or expected['augment']['probability'] > 0
    assert not find_mismatched_keys(expected, actual)


@pytest.mark.parametrize('order', ['RGB', 'BGR'])
def test_generator_matches_mean_color(order, tmp_path):
    color = np.array([200, 120, 40])
    (data := tmp_path / 'data').mkdir()
    for index, noise in enumerate(np.random.default_rng(0).integers(-40, 40, (8, 1, 1, 3))):
        Image.fromarray(np.tile(color + noise, (16, 16, 1)).astype('u1')).save(
            data / f'{index}.png'
        )
    options = {
        'model.data_preprocessor.output_channel_order': order,
        'default_hooks.augment': None,
        'optim_wrapper.generator.optimizer.lr': 0.02,
        'optim_wrapper.discriminator.optimizer.lr': 0,
    }
    pretrained = {'input_size': 16, 'ratio': 1000, 'epsilon': 10, 'decay': 0.5}
    pretrained['pixel_stages'] = False  # They would outweigh a network with epsilon=10.
    cfg = build_config('dcgan', data, options, pretrained=pretrained, **FROZEN_ONLY)
    runner = plugin.train(cfg, tmp_path / 'run', max_iters=60)
    model = runner.model.train()
    samples = model.data_preprocessor.to_samples(model.generator(model.noise_fn(num_batches=32)))
    assert samples.mean((0, 2, 3)).tolist() == pytest.approx(color, abs=30)
    assert 'train/gdpp_logdet' not in runner.message_hub.log_scalars


def test_conditional_dcgan_requires_the_pretrained_term(photos, tmp_path):
    cfg = build_config('dcgan', photos, {'model.num_classes': 'auto'}, features='discriminator')
    with pytest.raises(InputError, match='receives no labels'):
        plugin.train(cfg, tmp_path)


def test_real_statistics_have_equally_many_images_of_each_generated_class(photos, tmp_path):
    options = {'model.num_classes': 'auto', 'model.generated_classes': [0, 2]}
    cfg = build_config('dcgan', photos, options, **FROZEN_ONLY)
    runner = plugin.train(cfg, tmp_path, max_iters=2)
    statistics, sizes = (
        get_kernel(runner).statistics,
        runner.train_dataloader.dataset.labels.bincount(),
    )
    counts = statistics['class_sums'][0][:, -1]
    assert counts[0] == counts[2] > sizes.max() and counts[1] == 0
    assert statistics['class_sizes'][0].tolist() == [sizes[0], 0, sizes[2]]


def test_real_kernel_is_cached_by_content(photos, computed_sizes, tmp_path):
    def train(data, options=None):
        work_dir = tmp_path / f'run{len(list(tmp_path.iterdir()))}'
        return get_kernel(plugin.train(build_config('dcgan', data, options), work_dir, max_iters=1))

    expected = train(photos).statistics
    copy = shutil.copytree(photos, tmp_path / 'copy')
    assert not find_mismatched_keys(train(copy, {'randomness.seed': 5}).statistics, expected)
    assert len(computed_sizes) == 1
    next((tmp_path / 'cache' / 'kernels').iterdir()).write_bytes(b'corrupt')
    assert not find_mismatched_keys(train(copy, {'randomness.seed': 6}).statistics, expected)
    train(copy, {'default_hooks.gdpp.pretrained.input_size': 8})
    train(copy, {'default_hooks.gdpp.pretrained.pixel_stages': False})
    Image.new('RGB', (24, 24)).save(next((copy / 'cats').iterdir()))
    assert find_mismatched_keys(train(copy).statistics, expected)
    assert len(computed_sizes) == 5


def test_pggan_gets_one_kernel_per_scale_at_batch_size_4(photos, computed_sizes, tmp_path):
    cfg = build_config('pggan', photos, {'train_dataloader.batch_size': 4})
    runner = plugin.train(cfg, tmp_path / 'run', max_iters=14)
    assert computed_sizes == [4, 8, 16]
    assert 0 < get_logged_value(runner, 'gdpp_pretrained') < np.inf


@pytest.mark.parametrize('amp', ['bf16', 'fp16'])
def test_gray_images_with_amp(amp, photos, tmp_path):
    options = {
        'amp': amp,
        'train_dataloader.dataset.channels': 1,
        'model.generator.out_channels': 1,
        'model.discriminator.in_channels': 1,
    }
    runner = plugin.train(build_config('dcgan', photos, options, channels=1), tmp_path)
    assert 0 < get_logged_value(runner, 'gdpp_pretrained') < np.inf
    assert get_kernel(runner).average.dtype == torch.float32


@pytest.mark.parametrize('accumulation', [1, 2])
def test_skipped_update_preserves_average(accumulation, photos, tmp_path):
    averages = []

    @HOOKS.register_module(force=True)
    class CorruptGradient(Hook):
        def before_train_iter(self, runner, batch_idx, **_):
            factor = torch.nan if batch_idx == 2 else 1
            weight = next(runner.model.generator.parameters())
            self.handle = weight.register_post_accumulate_grad_hook(
                lambda parameter: (parameter.grad.mul_(factor), None)[1]
            )

        def after_train_iter(self, runner, **_):
            self.handle.remove()
            averages.append(get_kernel(runner).average.clone())

    options = {'optim_wrapper.generator.accumulative_counts': accumulation, 'reuse_fakes': False}
    cfg = build_config('dcgan', photos, {**options, 'train_cfg.max_iters': 4})
    cfg.custom_hooks = [{'type': 'CorruptGradient'}]
    cfg.default_hooks.checkpoint = None
    plugin.train(cfg, tmp_path)
    assert [torch.equal(averages[i], averages[i + 1]) for i in range(3)] == [False, True, False]


def test_sampling_needs_no_network_weights(photos, tmp_path, monkeypatch):
    plugin.train(build_config('dcgan', photos), tmp_path, max_iters=1)
    checkpoint = load_final_checkpoint(tmp_path)
    assert checkpoint['gdpp_pretrained'].keys() == {'calls', 'balance', 'kernel', 'digest'}
    assert checkpoint['gdpp_pretrained']['kernel'].keys() == {'real_moments', 'average'}
    assert not any('layers' in key for key in checkpoint['state_dict'])
    monkeypatch.delattr(TinyFeatures, '__init__')
    monkeypatch.delattr(PretrainedKernel, '__init__')
    assert Sampler(plugin.load_model(tmp_path / 'final.pth')).shape == (3, 16, 16)


def test_mmengine_runner_is_supported(photos, tmp_path):
    runner = build_mmengine_runner(build_config('dcgan', photos), tmp_path)
    model = runner.train()
    assert get_logged_value(runner, 'gdpp_pretrained') > 0
    assert not vars(model).keys() & {'train_step', 'train_generator', 'train_discriminator'}
    assert [hook.describe() for hook in runner.hooks if hasattr(hook, 'describe')] == [
        'GDPP: logdet on discriminator layer output_layer + logdet on TinyFeatures at 16 pixels',
        'Augmentation: color, translation, cutout; probability adaptive',
    ]


def test_missing_weights_stop_before_training(photos, tmp_path):
    pretrained = {'weights': str(tmp_path / 'missing.safetensors')}
    cfg = build_config('dcgan', photos, features='test_resnet', pretrained=pretrained)
    with pytest.raises(InputError, match=r'(?s)test_resnet.*pretrained.weights.*=discriminator'):
        plugin.train(cfg, tmp_path / 'run')
    assert not list(tmp_path.rglob('*.pth'))


def test_points_are_rejected(tmp_path):
    options = {'default_hooks.gdpp.features': 'test_resnet', 'log_level': 'ERROR'}
    with pytest.raises(InputError, match='generates points'):
        plugin.train(plugin.load_config('mmgdpp::gdpp/mlp-gdpp_ring.py', options), tmp_path)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'features': []}, 'one frozen network'),
        ({'features': None}, 'one frozen network'),
        ({'features': ['resnet18', 'resnet50']}, 'one frozen network'),
        ({'features': 'resnet18', 'form': 'paper'}, "`form` applies to features='discriminator'"),
        ({'pretrained': {'epsilom': 1}}, "no option 'epsilom'"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(InputError, match=message):
        GDPPHook(**options)
