import shutil

import pytest
from helpers import add_validation, build_config, build_mmengine_runner

from mmgdpp import plugin
from mmgdpp.errors import InputError
from mmgdpp.evaluation.metrics.base import SampleMetric


def test_save_best_with_mmengine_runner(photos, tmp_path):
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['fid']}
    options = {'default_hooks.checkpoint': {'save_best': 'pixels-16/fid', 'rule': 'less'}}
    cfg = add_validation(build_config('vae', photos, options), metric)
    build_mmengine_runner(cfg, tmp_path).train()
    assert len(list(tmp_path.glob('best_pixels-16_fid_*'))) == 1


@pytest.mark.parametrize(
    ('metric', 'message'),
    [
        ({'type': 'FeatureMetrics', 'measures': ['fdi']}, 'Choose from'),
        ({'type': 'FeatureMetrics', 'measures': ['is']}, 'needs class scores'),
        ({'type': 'FeatureMetrics', 'k': 0}, 'must be >= 1'),
        ({'type': 'FeatureMetrics', 'features': 'dino', 'optional': True}, 'Unknown `features`'),
        (
            {'type': 'FeatureMetrics', 'features': 'dinov2', 'optional': True, 'weights': 'x.pth'},
            'x.pth is not a file',
        ),
        ({'type': 'MixtureModes'}, 'needs a GaussianMixture'),
        ({'type': 'LDAProbe'}, 'conditional model'),
    ],
)
def test_inapplicable_metric_fails_before_training(metric, message, photos, tmp_path):
    cfg = add_validation(build_config('dcgan', photos), metric, interval=10**6)
    with pytest.raises(InputError, match=message):
        plugin.train(cfg, tmp_path, max_iters=10**6)


def test_validation_set_of_one_image_fails_before_training(photos, tmp_path):
    (tmp_path / 'val').mkdir()
    shutil.copy(photos / 'cats/00.png', tmp_path / 'val')
    cfg = add_validation(build_config('dcgan', photos), {'type': 'FeatureMetrics'}, interval=10**6)
    cfg.val_dataloader.dataset.data_root = str(tmp_path / 'val')
    with pytest.raises(InputError, match=r'at least 2 real samples.*val_dataloader.* has 1\.'):
        plugin.train(cfg, tmp_path / 'run', max_iters=10**6)


def test_min_steps_skips_early_validations_and_defers_setup(photos, tmp_path, monkeypatch):
    setup_steps = []
    monkeypatch.setattr(
        SampleMetric, 'setup', lambda self: setup_steps.append(self.get_training_step())
    )
    metric = {'type': 'MS_SSIM', 'fake_nums': 4, 'min_steps': 8}
    cfg = add_validation(build_config('dcgan', photos), metric, interval=4)
    runner = plugin.train(cfg, tmp_path, max_iters=12)
    assert len(runner.message_hub.get_scalar('val/ms-ssim/avg').data[0]) == 2
    assert 'ms-ssim/avg' in plugin.evaluate(cfg, tmp_path / 'final.pth')
    assert setup_steps == [8, None]
