import json

import pytest
from helpers import (
    add_validation,
    build_config,
    read_files,
)

from mmgdpp import plugin
from mmgdpp.errors import InputError

METRIC = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['kid']}


@pytest.mark.parametrize(
    ('kind', 'options'),
    [('dcgan', {'model.data_preprocessor.output_channel_order': 'RGB'}), ('pggan', {'size': 8})],
)
def test_model_and_size_come_from_checkpoint(kind, options, photos, tmp_path):
    runner = plugin.train(add_validation(build_config(kind, photos, options), METRIC), tmp_path)
    expected = runner.message_hub.get_scalar('val/pixels-16/kid').current()
    cfg = add_validation(build_config(kind, photos), METRIC)
    metrics = plugin.evaluate(cfg, tmp_path / 'final.pth')
    assert metrics['pixels-16/kid'] == pytest.approx(expected)
    result = json.loads((tmp_path / 'test_results/final.json').read_text())
    assert (result['step'], result['metrics']) == (12, metrics)
    validation = json.loads((tmp_path / 'val_results/iter_12.json').read_text())
    assert result['conditions'] == validation['conditions'] == metrics.conditions
    conditions = metrics.get_conditions('pixels-16/kid')
    assert (conditions['size'], conditions['real_count']) == (options.get('size', 16), 48)
    assert metrics.is_higher_better('pixels-16/kid') is False


def test_out_overwrites_only_earlier_metrics(photos, tmp_path):
    cfg = add_validation(build_config('dcgan', photos), METRIC)
    plugin.train(cfg, tmp_path, max_iters=2)
    files = read_files(tmp_path) | read_files(photos)
    protected_paths = [tmp_path / name for name in ('final.pth', 'iter_2.pth', 'run.json')]
    for path in (*protected_paths, photos / 'cats/00.png', photos / 'new.json'):
        with pytest.raises(InputError, match=f'`out` {path}'):
            plugin.evaluate(cfg, tmp_path / 'final.pth', path)
    assert read_files(tmp_path) | read_files(photos) == files
    for _ in range(2):
        metrics = plugin.evaluate(cfg, tmp_path / 'final.pth', tmp_path / 'metrics.json')
    assert json.loads((tmp_path / 'metrics.json').read_text()) == metrics.to_json()
