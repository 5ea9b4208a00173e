import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.evaluation.functional import compute_sliced_wasserstein


@given(count=st.integers(1, 40), width=st.integers(1, 6), seed=st.integers(0, 999))
def test_distance_matches_scipy_on_each_direction(count, width, seed):
    a, b = torch.randn(2, count, width)
    torch.manual_seed(seed)
    directions = torch.nn.functional.normalize(torch.randn(width, 20), dim=0).T
    expected = np.mean([scipy.stats.wasserstein_distance(a @ d, b @ d) for d in directions])
    torch.manual_seed(seed)
    assert compute_sliced_wasserstein(a, b, 1, 20) == pytest.approx(expected, abs=1e-5)
