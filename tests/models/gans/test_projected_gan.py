import numpy as np
import pytest
import timm
import torch
from frozen_features import TinyFeatures
from helpers import (
    assert_equal_results,
    load_final_checkpoint,
)
from projected_configs import AUGMENTED, VARIANTS, build_config
from safetensors.torch import save_file
from torch import nn

from mmgdpp import plugin
from mmgdpp.engine.hooks.step_hook import list_terms
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler


@pytest.mark.parametrize('variant', VARIANTS)
def test_resume_is_exact(variant, photos, tmp_path):
    cfg = build_config(photos, VARIANTS[variant])
    runner = plugin.train(cfg, tmp_path / 'whole')
    for max_iters in (3, 6):
        plugin.train(cfg, tmp_path / 'parts', resume=True, max_iters=max_iters)
    assert_equal_results(tmp_path / 'whole', tmp_path / 'parts')
    assert 0 < runner.message_hub.get_scalar('train/gdpp_pretrained_weight').current() < np.inf


@pytest.mark.parametrize(('options', 'expected_count'), [({}, 2), (AUGMENTED, 3)])
def test_frozen_network_runs_once_for_each_batch(options, expected_count, photos, tmp_path):
    batch_sizes = []

    def record_call(module, args):
        if isinstance(module, TinyFeatures):
            batch_sizes.append(len(args[0]))

    cfg = build_config(photos, options | {'train_dataloader.batch_size': 7})
    with nn.modules.module.register_module_forward_pre_hook(record_call):
        plugin.train(cfg, tmp_path, max_iters=3)
    assert batch_sizes.count(7) == 3 * expected_count


def test_gray_rectangle_sampling_skips_frozen_network(photos, tmp_path):
    weights = tmp_path / 'weights.safetensors'
    save_file(timm.create_model('test_resnet').state_dict(), weights)
    options = {
        'size': (12, 20),
        'channels': 1,
        'model.discriminator.features': 'test_resnet',
        'model.discriminator.weights': str(weights),
        'model.discriminator.input_size': 32,
    }
    plugin.train(build_config(photos, options), tmp_path / 'run', max_iters=2)
    weights.unlink()
    assert not any(
        'network' in key for key in load_final_checkpoint(tmp_path / 'run')['state_dict']
    )
    assert Sampler(plugin.load_model(tmp_path / 'run/final.pth')).shape == (1, 12, 20)


def test_larger_size_loads_shared_layers(photos, tmp_path):
    plugin.train(build_config(photos), tmp_path / 'small', max_iters=2)
    options = {
        'size': 32,
        'load_from': str(tmp_path / 'small/final.pth'),
        'optim_wrapper.generator.optimizer.lr': 0,
        'optim_wrapper.discriminator.optimizer.lr': 0,
    }
    model = plugin.train(build_config(photos, options), tmp_path / 'large', max_iters=1).model
    stored = load_final_checkpoint(tmp_path / 'small')['state_dict']
    for name, parameter in model.named_parameters():
        assert '.32.' in name or '_ema.' in name or torch.equal(parameter, stored[name]), name


def test_networks_train_in_another_gan(photos, tmp_path):
    options = {'model.type': 'GGAN', 'model.data_preprocessor.output_channel_order': None}
    runner = plugin.train(build_config(photos, options), tmp_path, max_iters=2)
    assert 0 < runner.message_hub.get_scalar('train/gdpp_pretrained_weight').current() < np.inf


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'default_hooks.gdpp.pretrained.input_size': 8}, '`input_size` in model.discriminator'),
        ({'model.discriminator.features': 'no_such_model'}, 'no_such_model'),
    ],
)
def test_invalid_option_raises(options, message, photos, tmp_path):
    with pytest.raises(InputError, match=message):
        plugin.train(build_config(photos, options), tmp_path)


def test_clusters_find_classes_without_labels(photos, tmp_path):
    options = {'size': 8, 'train_cfg.max_iters': 150, 'model.generator.num_clusters': 3}
    sampler = Sampler(plugin.train(build_config(photos, options), tmp_path).model)
    noise = torch.randn(30, 8)
    noise[:, :3] += 9 * torch.eye(3).repeat(10, 1)
    colors = sampler.render(noise, None).mean((2, 3)).argmax(1).view(10, 3)
    assert (colors == colors[0]).all() and sorted(colors[0].tolist()) == [0, 1, 2]


def test_classes_replace_clusters(photos, tmp_path):
    runner = plugin.train(build_config(photos, VARIANTS['conditional']), tmp_path, max_iters=1)
    [term] = list_terms(runner.hooks)
    assert runner.model.generator.num_clusters == 0
    assert term.describe().endswith('with 3 class means')
