import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_fidelity import metric_fid

from mmgdpp.evaluation.functional import compute_fid, compute_frechet_distance


@given(st.integers(2, 40), st.integers(2, 40), st.integers(2, 20), st.booleans())
def test_fid_matches_torch_fidelity_at_any_rank(fake_count, real_count, width, has_constant):
    generator = torch.Generator().manual_seed(fake_count * real_count)
    fake = 2 * torch.randn(fake_count, width, generator=generator).double() + 1
    real = torch.randn(real_count, width, generator=generator).double().cumsum(1)
    if has_constant:
        real[:, 0] = 3
    statistics = [metric_fid.fid_features_to_statistics(x) for x in (fake, real)]
    expected = metric_fid.fid_statistics_to_metric(*statistics, False)[metric_fid.KEY_METRIC_FID]
    assert compute_fid(fake, real) == pytest.approx(expected, rel=1e-5)
    moments = [torch.from_numpy(x[key]) for x in statistics for key in ('mu', 'sigma')]
    assert sum(compute_frechet_distance(*moments)) == pytest.approx(expected, rel=1e-5)


def test_fid_equals_squared_mean_shift():
    features = torch.randn(5000, 8)
    assert compute_fid(features + 0.5, features) == pytest.approx(8 * 0.5**2, rel=1e-5)
