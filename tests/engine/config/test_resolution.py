import shutil
import sys

import pytest
from helpers import (
    MODEL_KINDS,
    add_validation,
    assert_equal_results,
    build_config,
    run_command,
    train_model,
)
from mmagic.engine.hooks import IterTimerHook
from mmengine import Config
from mmengine.hooks import CheckpointHook

from mmgdpp import plugin
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.errors import InputError


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'size': 48}, 'power of two'),
        ({'width': 0}, 'width must be an integer'),
        ({'model.generator.out_channels': 1}, r'shape \[1, 16, 16\], but the data has \[3'),
        ({'model.generator.type': 'DCGANGenerater'}, 'DCGANGenerater.*spelling'),
        ({'model.generator.base_channel': 8}, 'base_channel.*remove that key'),
        ({'amp': 'fp8'}, "'bf16' or 'fp16'"),
        ({'train_dataloader.dataset.data_root': None}, '`data`'),
    ],
)
def test_invalid_setting_is_named(options, message, photos, tmp_path):
    with pytest.raises(InputError, match=message):
        train_model('dcgan', photos, tmp_path, options)


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_resolution_is_pure_and_idempotent(kind, photos):
    cfg = build_config(kind, photos, {'amp': True})
    original = cfg.to_dict()
    resolved = resolve_config(cfg)
    assert cfg.to_dict() == original != resolved.to_dict() == resolve_config(resolved).to_dict()


def test_dumped_config_names_classes_in_use(photos, tmp_path):
    options = {'model.data_preprocessor': {'_delete_': True, 'type': 'DataPreprocessor'}}
    runner = train_model('dcgan', photos, tmp_path, options, max_iters=1)
    cfg = plugin.load_config(next(tmp_path.glob('*.py')))
    hook_types = [hook.type for hook in cfg.default_hooks.values() if hook]
    implicit_types = ['ScoreHook', 'TrainingTimeHook']  # The runner and the loop register them.
    assert sorted(hook_types + implicit_types) == sorted(type(h).__name__ for h in runner.hooks)
    assert cfg.train_cfg.type == type(runner.train_loop).__name__
    assert cfg.optim_wrapper.generator.type == type(runner.optimizers[0]).__name__
    assert cfg.model.data_preprocessor.type == type(runner.model.data_preprocessor).__name__


@pytest.mark.parametrize(
    ('checkpoint_type', 'timer_type'),
    [(CheckpointHook, IterTimerHook), ('mmengine.CheckpointHook', 'mmagic.IterTimerHook')],
)
def test_hook_types_can_be_classes_or_have_scopes(checkpoint_type, timer_type, photos, tmp_path):
    options = {
        'default_hooks.checkpoint': {'type': checkpoint_type, 'interval': 2},
        'default_hooks.timer': {'type': timer_type},
    }
    train_model('dcgan', photos, tmp_path, options, max_iters=3)
    assert {path.stem for path in tmp_path.glob('*.pth')} == {'iter_2', 'iter_3', 'final'}


LAZY_CONFIG = """
from mmagic.models import DCGAN, DataPreprocessor
from mmagic.models.editors.dcgan import DCGANDiscriminator, DCGANGenerator
from mmagic.engine.optimizers import MultiOptimWrapperConstructor
from mmengine.dataset import InfiniteSampler
from mmengine.hooks import CheckpointHook, LoggerHook
from mmengine.optim import OptimWrapper
from mmengine.runner import IterBasedTrainLoop
from torch.optim import Adam

from mmgdpp.datasets import Digits
from mmgdpp.engine.hooks import GDPPHook

default_scope = 'mmagic'
model = dict(
    type=DCGAN,
    data_preprocessor=dict(type=DataPreprocessor),
    generator=dict(type=DCGANGenerator, output_scale=8, base_channels=4, out_channels=1),
    discriminator=dict(
        type=DCGANDiscriminator, input_scale=8, output_scale=4, in_channels=1, out_channels=1
    ),
)
train_dataloader = dict(
    batch_size=4, dataset=dict(type=Digits, size=8), sampler=dict(type=InfiniteSampler)
)
optim_wrapper = dict(
    constructor=MultiOptimWrapperConstructor,
    generator=dict(type=OptimWrapper, optimizer=dict(type=Adam, betas=(0, 0.99))),
    discriminator=dict(optimizer=dict(type=Adam)),
)
train_cfg = dict(type=IterBasedTrainLoop, max_iters=4)
default_hooks = dict(
    checkpoint=dict(type=CheckpointHook, interval=1),
    logger=dict(type=LoggerHook),
    gdpp=dict(type=GDPPHook),
    snapshot=None,
)
"""


def test_lazy_import_config_trains_resumes_and_samples(tmp_path):
    (tmp_path / 'lazy.py').write_text(LAZY_CONFIG)
    for max_iters in (2, 4):
        cfg = plugin.load_config(tmp_path / 'lazy.py')
        runner = plugin.train(cfg, tmp_path / 'run', resume=True, max_iters=max_iters)
    assert runner.message_hub.get_scalar('train/loss_gdpp').current() > 0
    assert plugin.load_model(tmp_path / 'run/final.pth').generator.output_scale == 8


@pytest.mark.parametrize('options', [{'train_cfg.val_interval': 0}, {'val_cfg': None}])
def test_one_key_disables_validation(options, photos, tmp_path):
    cfg = add_validation(build_config('dcgan', photos), {'type': 'MS_SSIM', 'fake_nums': 4})
    cfg.merge_from_dict(options)
    assert plugin.train(cfg, tmp_path, max_iters=2).val_loop is None


def test_false_disables_hook(photos, tmp_path):
    for value in (False, None):
        train_model('dcgan', photos, tmp_path / str(value), {'default_hooks.gdpp': value})
    assert_equal_results(tmp_path / 'False', tmp_path / 'None')


def test_dry_run_prints_resolved_config_and_writes_nothing(photos, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ['--data', photos, '--max-iters', 7, '--cfg-options', 'size=16', '--dry-run']
    run_command('train', 'mmgdpp::ldgan/ldgan-cond_folder.py', *flags)
    cfg = Config.fromstring(capsys.readouterr().out, '.py')
    assert (cfg.model.generator.base_channels, cfg.train_cfg.max_iters) == (32, 7)
    assert cfg.model.num_classes == len(cfg.model.class_names) > 1
    assert 'model_wrapper_cfg' not in cfg and cfg.randomness == {'seed': 0}
    assert not any(tmp_path.iterdir())


def test_class_names_stay_text_when_dumped_config_resumes(photos, tmp_path):
    names = ['${width}', "{{'$HOME:x'}}"]
    for name, source in zip(names, sorted(photos.iterdir()), strict=False):
        shutil.copytree(source, tmp_path / 'data' / name)
    train_model('ldgan-cond', tmp_path / 'data', tmp_path / 'run', max_iters=1)
    cfg = plugin.load_config(next((tmp_path / 'run').glob('*.py')))
    assert list(plugin.train(cfg, resume=True, max_iters=2).model.class_names) == names


def test_training_resolves_config_once(photos, tmp_path, monkeypatch):
    validated_configs = []
    module = sys.modules[resolve_config.__module__]
    monkeypatch.setattr(module, 'validate_config', validated_configs.append)
    train_model('dcgan', photos, tmp_path, max_iters=1)
    assert len(validated_configs) == 1
