import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch_fidelity import metric_kid

from mmgdpp.evaluation.functional import kid


@given(st.integers(12, 60), st.integers(12, 60), st.integers(1, 9), st.integers(3, 70))
@example(60, 50, 2, 5)  # Subset by subset.
@example(20, 15, 9, 5)  # All subsets from one kernel matrix.
def test_kid_matches_torch_fidelity_for_any_tile_size(
    fake_count, real_count, subset_count, tile_size
):
    generator = torch.Generator().manual_seed(tile_size)
    fake, real = (torch.randn(n, 6, generator=generator).double() for n in (fake_count, real_count))
    expected = metric_kid.kid_features_to_metric(
        fake + 0.3, real, kid_subsets=subset_count, kid_subset_size=12, verbose=False
    )[metric_kid.KEY_METRIC_KID_MEAN]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kid, '_TILE_SIZE', tile_size)
        assert kid.compute_kid(fake + 0.3, real, subset_count, 12) == pytest.approx(expected)
