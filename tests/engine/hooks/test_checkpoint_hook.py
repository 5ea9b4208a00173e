import pytest
from helpers import (
    add_validation,
    build_config,
    train_model,
)

from mmgdpp import plugin
from mmgdpp.errors import InputError


def test_best_checkpoint_is_kept_across_resume(photos, tmp_path):
    options = {
        'default_hooks.checkpoint': {
            'save_best': 'PIXELS-16/fid',
            'rule': 'less',
            'interval': 2,
            'max_keep_ckpts': 2,
        }
    }
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['fid']}
    cfg = add_validation(build_config('dcgan', photos, options), metric, interval=2)
    metrics = []
    for steps in (6, 12):
        hub = plugin.train(cfg, tmp_path, resume=True, max_iters=steps).message_hub
        metrics += list(hub.get_scalar('val/pixels-16/fid').data[0])
    best = f'best_PIXELS-16_fid_iter_{2 + 2 * metrics.index(min(metrics))}.pth'
    assert {p.name for p in tmp_path.glob('*.pth')} == {
        best,
        'iter_10.pth',
        'iter_12.pth',
        'final.pth',
    }
    assert plugin.evaluate(cfg, tmp_path / best)['pixels-16/fid'] == pytest.approx(min(metrics))


def test_save_best_skips_an_omitted_value_and_rejects_an_unknown_key(photos, tmp_path):
    keys = ['pixels-16/label_accuracy', 'pixels-16/typo']
    options = {'default_hooks.checkpoint': {'save_best': keys, 'rule': 'greater'}}
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['fid']}
    cfg = add_validation(build_config('dcgan', photos, options), metric, interval=1)
    with pytest.raises(InputError, match="typo' is not a validation metric"):
        plugin.train(cfg, tmp_path)
    assert [path.name for path in tmp_path.glob('*.pth')] == ['iter_1.pth']


def test_best_value_is_not_ranked_against_other_validation_data(photos, tmp_path):
    options = {'default_hooks.checkpoint': {'save_best': 'pixels-16/real_nums', 'rule': 'less'}}
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['fid']}
    cfg = add_validation(build_config('dcgan', photos, options), metric, interval=1)
    plugin.train(cfg, tmp_path, max_iters=1)
    cfg.val_dataloader.dataset.data_root = str(photos / 'cats')
    plugin.train(cfg, tmp_path, resume=True, max_iters=3)
    assert [path.name for path in tmp_path.glob('best*')] == ['best_pixels-16_real_nums_iter_2.pth']


def test_save_best_can_be_disabled_beside_inherited_rules(photos, tmp_path):
    options = {'default_hooks.checkpoint': {'save_best': None, 'rule': ['less', 'greater']}}
    train_model('dcgan', photos, tmp_path, options, max_iters=1)
    assert (tmp_path / 'final.pth').exists() and not list(tmp_path.glob('best*'))
