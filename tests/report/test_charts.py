import pytest

from mmgdpp.report.charts import compute_mean_and_std


def test_mean_and_std_skip_missing_steps():
    steps, mean, std = compute_mean_and_std([{1: 1.0, 2: 5.0}, {1: 3.0}])
    assert (list(steps), list(mean), list(std)) == ([1, 2], [2, 5], [pytest.approx(2**0.5), 0])
