import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.core.lda.update_schemes import FixedScheme, LogScheme, compute_update_counts


@pytest.mark.parametrize(
    ('eigenvalue', 'counts'),
    [(1, (1, 1)), (math.e**3, (1, 3)), (math.e**-2, (2, 1)), (0, (5, 1)), (1e30, (1, 5))],
)
def test_log_scheme_update_counts(eigenvalue, counts):
    assert compute_update_counts(LogScheme(), eigenvalue, 5) == counts


@given(st.floats(), st.integers(1, 9))
def test_counts_are_bounded_integers_for_any_eigenvalue(eigenvalue, max_steps):
    for scheme in (LogScheme(), FixedScheme(2, 20)):
        assert set(compute_update_counts(scheme, eigenvalue, max_steps)) <= set(
            range(1, max_steps + 1)
        )
