import inspect
from importlib import import_module

import numpy as np
import pytest
from helpers import add_validation, build_config
from mmagic.evaluation.metrics import swd
from mmagic.registry import METRICS
from PIL import Image
from replay import (
    ALL_DIGITS,
    FIVE_DIGITS,
    build_digit_models,
    build_replay_model,
    evaluate_metric,
    prepare_metric,
)
from sample_data import make_image

from mmgdpp import plugin
from mmgdpp.datasets.base import fetch_batch
from mmgdpp.models.sampling import Sampler


def test_swd_matches_mmagic():
    model = build_replay_model({**FIVE_DIGITS, 'size': 32})
    metric = prepare_metric({'type': 'SWD', 'fake_nums': 64}, model, {**ALL_DIGITS, 'size': 32})
    fake = Sampler(model).draw_samples(64).float()
    real = fetch_batch(metric.dataset, metric.select_real_indices(64)).samples.float()
    upstream = swd.SlicedWassersteinDistance(64, (1, 32, 32), prefix='swd')
    upstream.process({}, [{'gt_img': r, 'fake_img': f} for r, f in zip(real, fake, strict=True)])
    assert metric.evaluate() == pytest.approx(upstream.evaluate(), rel=0.25)  # Both are random.


def test_swd_increases_under_mode_dropping():
    cfg = {'type': 'SWD', 'fake_nums': 128}
    real, half, single = (evaluate_metric(cfg, model)['avg'] for model in build_digit_models())
    assert real < half < single


@pytest.mark.parametrize('value', [0, 77])
def test_swd_is_finite_with_constant_channel(value, tmp_path):
    for index in range(16):
        pixels = np.array(make_image(index, (32, 32)))
        pixels[..., 2] = value
        Image.fromarray(pixels).save(tmp_path / f'{index}.png')
    dataset = {'type': 'ImageFolder', 'data_root': str(tmp_path), 'size': 32}
    values = evaluate_metric({'type': 'SWD', 'fake_nums': 16}, build_replay_model(dataset), dataset)
    assert all(0 < distance < 500 for distance in values.values())


@pytest.mark.parametrize(
    ('module', 'name'),
    [('swd', 'SlicedWassersteinDistance'), ('ms_ssim', 'MultiScaleStructureSimilarity')],
)
def test_signature_extends_upstream_signature(module, name):
    upstream = getattr(import_module(f'mmagic.evaluation.metrics.{module}'), name)
    assert METRICS.get(name) is not upstream
    expected, actual = (
        list(inspect.signature(x).parameters) for x in (upstream, METRICS.get(name))
    )
    assert actual[: len(expected)] == expected


def test_upstream_configs_with_small_dataset_and_growing_pggan(photos, tmp_path):
    metrics = [
        {'type': 'SWD', 'fake_nums': 16384, 'image_shape': (3, 128, 128), 'prefix': 'SWD'},
        {'type': 'MS_SSIM', 'fake_nums': 20, 'prefix': 'MS-SSIM', 'fake_key': 'fake_img'},
    ]
    options = {'default_hooks.checkpoint': {'save_best': 'swd/avg', 'rule': 'less'}}
    cfg = add_validation(build_config('pggan', photos, options), *metrics, interval=2)
    runner = plugin.train(cfg, tmp_path, max_iters=4)
    assert len(runner.message_hub.get_scalar('val/SWD/avg').data[0]) == 2
    assert len(list(tmp_path.glob('best_swd_avg_*'))) == 1
