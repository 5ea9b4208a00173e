import pytest
import scipy.spatial
import torch
from hypothesis import given
from hypothesis import strategies as st
from replay import sample_mixture
from torch_fidelity.metric_prc import calculate_precision_recall_full

from mmgdpp.evaluation.functional import neighborhoods


@given(st.integers(8, 60), st.integers(8, 60), st.integers(1, 5), st.integers(2, 70))
def test_results_match_references_for_any_tile_size(fake_count, real_count, k, tile_size):
    generator = torch.Generator().manual_seed(tile_size)
    fake, real = (torch.randn(n, 3, generator=generator).double() for n in (fake_count, real_count))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighborhoods, '_TILE_SIZE', tile_size)
        actual = neighborhoods.compare_neighborhoods(fake, real, k)
        distances, indices = neighborhoods.find_nearest_neighbors(fake, real, k + 1)
    assert (actual.precision, actual.recall) == pytest.approx(
        calculate_precision_recall_full(fake, real, k)
    )
    real_tree = scipy.spatial.KDTree(real)
    radii = real_tree.query(real, k + 1)[0][:, -1]
    counts = scipy.spatial.KDTree(fake).query_ball_point(real, radii, return_length=True)
    assert (actual.density, actual.coverage) == pytest.approx(
        (counts.sum() / k / fake_count, (counts > 0).mean())
    )
    expected_distances, expected_indices = real_tree.query(fake, k + 1)
    assert distances.numpy() == pytest.approx(expected_distances, abs=1e-5)
    assert indices.tolist() == expected_indices.tolist()


@pytest.mark.parametrize(('mode_count', 'expected'), [(8, 0.97), (4, 0.5), (1, 0.125)])
def test_coverage_equals_mode_fraction(mode_count, expected):
    fake, real = sample_mixture('ring', 3000, mode_count)[1], sample_mixture('ring', 3000)[1]
    coverage = neighborhoods.compare_neighborhoods(fake, real).coverage
    assert coverage == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize('width', [3, 384])
def test_density_of_copies_is_one(width):
    real = 3 * torch.randn(1100, width) + 5
    result = neighborhoods.compare_neighborhoods(real[torch.randperm(1100)], real)
    assert result.density == pytest.approx(1, abs=2e-3)
