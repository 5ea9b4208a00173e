import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.core.gdpp.auto_weight import UPDATE_INTERVAL, AutoWeight

scales = st.floats(-12, 12).map(lambda power: 10**power)


def compute_weight(auto_weight, main, added, device='cpu'):
    """Return the weight for two linear losses with gradient norms ``main`` and ``added``."""
    x, unused = (torch.ones(2, device=device, requires_grad=True) for _ in range(2))
    weight = auto_weight(main * x[0], added * x[1], [x, unused])
    assert x.grad is None
    return weight


@given(main=scales, added=scales)
def test_weighted_gradient_norm_matches_main_loss(main, added):
    weight = compute_weight(AutoWeight(), main, added)
    assert float(weight) * added / main == pytest.approx(1, rel=1e-5)


def test_update_uses_geometric_mean_at_increasing_intervals():
    auto_weight = AutoWeight()
    weights = [
        float(compute_weight(auto_weight, 4 if call else 1, 1))
        for call in range(2 * UPDATE_INTERVAL)
    ]
    assert weights[:4] == pytest.approx([1, 2, 2, 8**0.5])
    changes = [call + 1 for call in range(1, len(weights)) if weights[call] != weights[call - 1]]
    assert changes == [2, 4, 8, 16, 32, 64, UPDATE_INTERVAL, 2 * UPDATE_INTERVAL]


@pytest.mark.parametrize('invalid_norms', [(0, 1), (1, 0), (0, 0), (torch.nan, 1), (1, torch.inf)])
def test_zero_or_non_finite_ratio_is_ignored(invalid_norms):
    auto_weight = AutoWeight()
    assert [
        float(compute_weight(auto_weight, *norms))
        for norms in (invalid_norms, (3, 1), (3, 1), invalid_norms)
    ] == [0, 3, 3, 3]


def test_update_does_not_synchronize_with_host(monkeypatch):
    monkeypatch.setattr(torch, 'autocast', lambda *args, **kwargs: torch.enable_grad())
    assert compute_weight(AutoWeight(), 2, 3, 'meta').is_meta
