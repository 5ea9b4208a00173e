import numpy as np
import pytest
import scipy.linalg
from replay import (
    FIVE_DIGITS,
    build_digit_models,
    build_replay_model,
    evaluate_metric,
    prepare_metric,
)
from sklearn.metrics.pairwise import polynomial_kernel

from mmgdpp.errors import InputError
from mmgdpp.evaluation.functional import extract_pixel_features
from mmgdpp.evaluation.measures import MEASURES
from mmgdpp.models.sampling import Sampler


def test_measures_under_mode_dropping():
    cfg = {'type': 'FeatureMetrics', 'features': 'classifier', 'measures': MEASURES}
    results = [evaluate_metric({**cfg, 'fake_nums': 1000}, model) for model in build_digit_models()]
    real, half, single = results
    assert [x['is'] for x in results] == pytest.approx([9.5, 5, 1], abs=0.5)
    assert [x['coverage'] for x in results] == pytest.approx([0.97, 0.5, 0], abs=0.06)
    assert [x['recall'] for x in results] == pytest.approx([0.97, 0.47, 0], abs=0.07)
    assert min(real['precision'], half['precision']) > 0.97
    assert real['density'] == pytest.approx(1.05, abs=0.15)
    assert (real['vendi_ratio'], single['vendi']) == pytest.approx((1, 1), abs=0.05)
    assert real['ndb'] < 10 and half['ndb'] > 50
    for name in ('fid', 'kid'):
        assert abs(real[name]) < 0.05 * half[name] < 0.05 * single[name]
    assert [x['near_copies'] for x in results] == [1, 1, 1] and real['near_copies_real'] < 0.01
    references = [{name: x[f'{name}_real'] for name in MEASURES} for x in results]
    assert references[0] == references[1] == references[2]
    assert references[0]['coverage'] == pytest.approx(0.97, abs=0.02)
    assert (real['real_nums'], real['held_out_nums']) == (1000, 1797 // 2)


def test_fid_and_kid_match_reference_formulas():
    model = build_replay_model(FIVE_DIGITS)
    cfg = {'type': 'FeatureMetrics', 'measures': ['fid', 'kid'], 'fake_nums': 600}
    metric = prepare_metric({**cfg, 'held_out': False}, model)
    actual = metric.evaluate()
    fake = extract_pixel_features(Sampler(model).draw_samples(600)).double().numpy()
    real = metric.latest_features[1].features.double().numpy()
    fake_covariance, real_covariance = (np.cov(x.T) + 1e-12 * np.eye(256) for x in (fake, real))
    root = scipy.linalg.sqrtm(fake_covariance @ real_covariance).real
    mean_term = ((fake.mean(0) - real.mean(0)) ** 2).sum()
    kernels = map(polynomial_kernel, (fake, real))
    within = sum((kernel.sum() - kernel.trace()) / 600 / 599 for kernel in kernels)
    expected = {
        'pixels-600/fid': mean_term + np.trace(fake_covariance + real_covariance - 2 * root),
        'pixels-600/kid': within - 2 * polynomial_kernel(fake, real).mean(),
        'pixels-600/real_nums': 600,
    }
    assert actual == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize('options', [{'features': 'dinov2'}, {'measures': ['near_copies']}])
def test_image_options_reject_points(options):
    ring = {'type': 'GaussianMixture', 'name': 'ring', 'length': 100}
    with pytest.raises(InputError, match='need images'):
        prepare_metric({'type': 'FeatureMetrics', **options}, build_replay_model(ring), ring)
