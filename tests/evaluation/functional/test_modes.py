import numpy as np
import pytest
import scipy.stats
import torch
from replay import sample_mixture

from mmgdpp.evaluation.functional import compute_class_kl, compute_mixture_metrics


@pytest.mark.parametrize(('name', 'mode_count'), [('ring', 8), ('grid', 25), ('1200d', 10)])
def test_mixture_metrics_of_real_points(name, mode_count):
    mixture, points = sample_mixture(name, 20000)
    values = compute_mixture_metrics(points, mixture, mixture.get_probabilities())
    assert values['modes'] == mode_count
    assert values['high_quality'] == pytest.approx(98.9, abs=0.25)
    assert values['spread'] == pytest.approx(1, abs=0.04)
    assert values['kl'] < 0.002


def test_mixture_metrics_under_mode_dropping():
    mixture, points = sample_mixture('ring', 20000, mode_count=4)
    half = compute_mixture_metrics(points, mixture, mixture.get_probabilities())
    assert (half['modes'], half['kl']) == (4, pytest.approx(np.log(2), abs=0.002))
    single = compute_mixture_metrics(
        mixture.means[:1].repeat(50, 1), mixture, mixture.get_probabilities()
    )
    assert single == pytest.approx({'modes': 1, 'high_quality': 100, 'spread': 0, 'kl': np.log(8)})
    assert (
        compute_mixture_metrics(torch.zeros(9, 2), mixture, mixture.get_probabilities())['modes']
        == 0
    )


def test_class_kl_matches_scipy_and_stacked_mnist_baseline():
    labels, proportions = torch.randint(1000, (26000,)), torch.full((1000,), 1e-3)
    kl = compute_class_kl(labels, proportions)
    assert kl == pytest.approx(scipy.stats.entropy(np.bincount(labels), proportions), abs=1e-5)
    assert kl == pytest.approx(0.019, abs=0.002)
