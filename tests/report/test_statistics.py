from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from mmgdpp.report.statistics import estimate_difference, format_mean_and_std


@given(st.integers(0, 10**6), st.integers(3, 9), st.integers(3, 9), st.integers(-9, 9))
def test_interval_matches_scipy(seed, count, baseline_count, exponent):
    rng = np.random.default_rng(seed)
    values = rng.normal(2, 3, count) * 10.0**exponent
    baseline = rng.normal(0, 1, baseline_count) * 10.0**exponent
    expected, actual = (
        ttest_ind(values, baseline, equal_var=False),
        estimate_difference(values, baseline),
    )
    assert actual.interval == pytest.approx(tuple(expected.confidence_interval()), rel=1e-8, abs=0)
    assert actual.is_clear == (expected.pvalue < 0.05)


def test_false_positive_rate_is_at_most_5_percent_with_three_seeds():
    samples = np.random.default_rng(0).normal(size=(2000, 2, 3))
    assert 0.02 < np.mean([estimate_difference(*pair).is_clear for pair in samples]) <= 0.05


@pytest.mark.parametrize(
    'values, baseline, text',
    [
        ([100], [1, 2], '+98.5 (no interval)'),
        ([100, 101], [1, 2], '+99 (no interval)'),
        ([0.1] * 3, [0.1] * 4, '+0 [+0, +0]'),
        ([8] * 3, [7] * 3, '+1 [-0.133, +2.13]'),
    ],
)
def test_few_seeds_or_close_constants_are_not_clear(values, baseline, text):
    difference = estimate_difference(values, baseline)
    assert (difference.is_clear, str(difference)) == (False, text)


@pytest.mark.parametrize('seed_count', [2, 3, 4])
@pytest.mark.parametrize('outcomes', [(7, 8), (1, 8), (0.875, 1)])
@pytest.mark.parametrize('error_rate', [0.05, 0.01])
def test_exact_false_positive_rate_of_two_valued_metric(seed_count, outcomes, error_rate):
    sides = list(product(outcomes, repeat=seed_count))
    differences = [estimate_difference(*pair, error_rate) for pair in product(sides, sides)]
    assert np.mean([difference.is_clear for difference in differences]) <= error_rate


def test_large_difference_of_counts_is_clear():
    assert estimate_difference([25] * 3, [17, 18, 19], 0.01).is_clear


def test_format_mean_and_std():
    assert [format_mean_and_std(v, '.2f') for v in ([], [1], [1, 3])] == ['', '1.00', '2.00 ± 1.41']
