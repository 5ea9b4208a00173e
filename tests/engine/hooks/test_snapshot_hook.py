import json

import numpy as np
import pytest
from helpers import add_validation, build_config, train_model
from mmengine.registry import VISBACKENDS
from mmengine.visualization import MLflowVisBackend
from PIL import Image
from replay import TINY_TIMM_MODEL, disable_downloads, write_tiny_timm_weights

from mmgdpp import plugin
from mmgdpp.models.sampling import Sampler

SNAPSHOTS = {'default_hooks.snapshot': {'_delete_': True, 'type': 'SnapshotHook', 'interval': 4}}
PRETRAINED_METRIC = {
    'type': 'FeatureMetrics',
    'features': TINY_TIMM_MODEL,
    'input_size': 32,
    'measures': ['coverage'],
    'fake_nums': 24,
    'optional': True,
}
FEATURES_NAME = f'{TINY_TIMM_MODEL}_32px'


def read_snapshot(work_dir, step):
    return json.loads((work_dir / f'samples/iter_{step}.json').read_text())


def train_with_metric(photos, work_dir, interval=6, options=None, **metric_options):
    cfg = build_config('dcgan', photos, SNAPSHOTS | (options or {}))
    add_validation(cfg, PRETRAINED_METRIC | metric_options, interval=interval)
    return plugin.train(cfg, work_dir)


def test_validation_writes_snapshots_on_pretrained_features(photos, tmp_path):
    runner = train_with_metric(photos, tmp_path, weights=write_tiny_timm_weights(tmp_path))
    snapshots = {step: read_snapshot(tmp_path, step) for step in (4, 6, 8, 12)}
    assert [x['features'] for x in snapshots.values()] == ['pixels', FEATURES_NAME] * 2
    assert ['no_claim_reason' in x for x in snapshots.values()] == [True, False] * 2
    for key in ('coverage', 'coverage_real'):
        logged = runner.message_hub.get_scalar(f'val/{FEATURES_NAME}-24/{key}').current()
        assert snapshots[12][key] == pytest.approx(logged)
    # One pass over the 48 images takes 6 steps.
    assert 'near_copies' not in snapshots[4]
    assert (snapshots[12]['near_copies'], snapshots[12]['near_copies_real']) == (0, 0)
    assert (tmp_path / 'samples/iter_12_nearest.png').exists()


def test_failed_download_is_recorded_and_not_fatal(photos, tmp_path, monkeypatch):
    disable_downloads(monkeypatch)
    runner = train_with_metric(photos, tmp_path)
    assert (tmp_path / 'final.pth').exists()
    assert not any('coverage' in key for key in runner.message_hub.log_scalars)
    for step in (8, 12):
        snapshot = read_snapshot(tmp_path, step)
        assert snapshot['features'] == 'pixels' and 'no route' in snapshot['no_claim_reason']


def test_min_steps_is_recorded_until_the_metric_runs(photos, tmp_path):
    weights = write_tiny_timm_weights(tmp_path)
    train_with_metric(photos, tmp_path, interval=4, weights=weights, min_steps=8)
    assert 'before step 8' in read_snapshot(tmp_path, 4)['no_claim_reason']
    assert 'no_claim_reason' not in read_snapshot(tmp_path, 8)


def test_missing_pretrained_metric_sets_no_claim_reason(photos, tmp_path):
    train_model('dcgan', photos, tmp_path, SNAPSHOTS, max_iters=2)
    assert 'no FeatureMetrics on pretrained' in read_snapshot(tmp_path, 2)['no_claim_reason']


def test_short_digits_run_uses_minimum_sample_count(tmp_path):
    options = {'train_cfg.val_begin': 9, 'log_level': 'ERROR', 'visualizer': None}
    cfg = plugin.load_config('mmgdpp::gdpp/dcgan-gdpp_digits.py', options)
    plugin.train(cfg, tmp_path, max_iters=2)
    snapshot = read_snapshot(tmp_path, 2)
    assert snapshot['samples'] == 64 and 'no_claim_reason' not in snapshot


def test_copies_of_training_images_are_flagged(photos, tmp_path, monkeypatch):
    cfg = build_config('dcgan', photos, SNAPSHOTS)
    images = plugin.train(cfg, tmp_path, max_iters=1).train_dataloader.dataset.read(np.arange(48))
    monkeypatch.setattr(Sampler, 'draw_samples', lambda self, n: images[np.arange(n) % 48])
    plugin.train(cfg, tmp_path, max_iters=8, resume=True)
    assert read_snapshot(tmp_path, 8)['near_copies'] == 1
    grid = np.asarray(Image.open(tmp_path / 'samples/iter_8_nearest.png'))
    rows = grid[3:].reshape(4, 3 * 17, -1)  # 16-pixel tiles with a 1-pixel border, enlarged 3x.
    assert (rows[0] == rows[1]).all() and (rows[2] == rows[3]).all() and (rows[1] != rows[2]).any()


@VISBACKENDS.register_module()
class RecordingMLflowBackend(MLflowVisBackend):
    """Saves images as MLflow does, with the format inferred from the name."""

    def add_image(self, name, image, step=0, **kwargs):
        Image.fromarray(image).save(f'{self.directory}/{name}')

    def ignore_call(self, *args, **kwargs):
        pass

    add_config = add_scalar = add_scalars = close = ignore_call


def test_mlflow_image_name_has_suffix(photos, tmp_path):
    RecordingMLflowBackend.directory = tmp_path / 'artifacts'
    (tmp_path / 'artifacts/samples').mkdir(parents=True)
    backends = [{'type': 'RecordingMLflowBackend'}]
    visualizer = {'_delete_': True, 'type': 'Visualizer', 'vis_backends': backends}
    train_model('dcgan', photos, tmp_path, SNAPSHOTS | {'visualizer': visualizer}, max_iters=2)
    assert (tmp_path / 'artifacts/samples/iter_2.png').exists()
