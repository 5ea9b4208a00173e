import shutil

import pytest
from helpers import ROOT, build_config, build_mmengine_runner, load_final_checkpoint
from mmengine import Config

from mmgdpp import plugin
from mmgdpp.core.gdpp.backbone import TimmBackbone
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint

RESNET = 'resnet18.tv_in1k'
SMALL, LARGE = {'input_size': 64, 'stages': (1, 2, 3)}, {'stages': (1, 2, 3, 4)}
DCGAN = 'gdpp/dcgan-gdpp_folder.py'


@pytest.mark.parametrize(
    ('config', 'size', 'hook', 'features', 'pretrained'),
    [
        (DCGAN, 32, {}, RESNET, SMALL),
        (DCGAN, 128, {}, RESNET, LARGE | {'input_size': 128}),
        (DCGAN, 512, {'ratio': 2}, RESNET, LARGE | {'input_size': 256}),
        (DCGAN, 512, {'pretrained': {'input_size': 64}}, RESNET, SMALL),
        (DCGAN, 32, {'form': 'paper'}, 'discriminator', None),
        (DCGAN, 32, {'weight': 5}, 'discriminator', None),
        (DCGAN, 32, {'alpha': 1, 'pretrained': SMALL}, ['discriminator', RESNET], SMALL),
        ('gdpp/vae-gdpp_folder.py', 32, {}, RESNET, SMALL | {'ratio': 3}),
        ('gdpp/projected-gdpp_folder.py', 32, {}, 'shared', {'ratio': 3}),
        ('gdpp/dcgan-gdpp_cifar10.py', None, {}, RESNET, SMALL),
        ('gdpp/dcgan-gdpp_digits.py', None, {}, 'discriminator', None),
        ('gdpp/dcgan-gdpp_stacked-mnist.py', None, {}, 'discriminator', None),
        ('gdpp/mlp-gdpp_ring.py', None, {}, 'discriminator', None),
    ],
)
def test_resolved_config_stores_the_choice(config, size, hook, features, pretrained):
    cfg = plugin.load_config(f'mmgdpp::{config}', {'size': size} if size else {})
    cfg.default_hooks.gdpp = {'type': 'GDPPHook', **hook}
    resolved = resolve_config(cfg)
    actual = resolved.default_hooks.gdpp
    assert (actual.features, actual.get('pretrained')) == (features, pretrained)
    assert resolve_config(resolved).to_dict() == resolved.to_dict()


def test_paper_configs_keep_the_papers_features():
    paths = sorted(ROOT.glob('configs/gdpp/paper/*gdpp*.py'))
    hooks = [resolve_config(Config.fromfile(path), False).default_hooks.gdpp for path in paths]
    assert {hook.features for hook in hooks} == {'discriminator'}


def test_mmengine_runner_makes_the_same_choice(photos, tmp_path):
    cfg = build_config('dcgan', photos, {'train_cfg.max_iters': 1})
    cfg.default_hooks.gdpp = {'type': 'GDPPHook'}
    runner = build_mmengine_runner(cfg, tmp_path)
    runner.train()
    logged = runner.message_hub.log_scalars
    assert 'train/gdpp_pretrained' in logged and 'train/gdpp_logdet' not in logged


def test_earlier_run_resumes_with_its_features(photos, tmp_path):
    work_dir = shutil.copytree(ROOT / 'tests/stored/v1/dcgan', tmp_path / 'run')
    assert (
        'features'
        not in read_checkpoint(work_dir / 'iter_60.pth')['config']['default_hooks']['gdpp']
    )
    cfg = plugin.load_config(next(work_dir.glob('*.py')), {'log_level': 'INFO'}, str(photos))
    plugin.train(cfg, work_dir, resume=True, max_iters=61)
    assert load_final_checkpoint(work_dir).keys() & {'gdpp', 'gdpp_pretrained'} == {'gdpp'}
    assert 'default_hooks.gdpp' not in max(work_dir.glob('*/*.log')).read_text()


def test_failed_download_stops_before_training(photos, tmp_path, monkeypatch):
    cfg = build_config('dcgan', photos, {'default_hooks.gdpp.features': 'auto'})
    monkeypatch.setattr('mmgdpp.core.frozen_network.TimmBackbone', TimmBackbone)
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_CACHE', str(tmp_path / 'empty'))
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_OFFLINE', True)
    with pytest.raises(InputError, match=r'(?s)pretrained.weights.*features=discriminator'):
        plugin.train(cfg, tmp_path / 'run')
    assert not list(tmp_path.rglob('*.pth'))
