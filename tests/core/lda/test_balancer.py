import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.core.lda.balancer import DynamicBalancer
from mmgdpp.core.lda.update_schemes import FixedScheme
from mmgdpp.errors import InputError


def test_default_scheme_gives_more_updates_to_the_weaker_network():
    balancer = DynamicBalancer()
    eigenvalues = [math.e**3, math.e**-3, 1e9, 1e9, 1e9, 1]
    assert [balancer.step(eigenvalue) for eigenvalue in eigenvalues] == [3, 1, 0, 0, 5, 1]


def test_fixed_scheme_applies_from_the_first_round_and_never_reads_the_eigenvalue():
    balancer = DynamicBalancer(FixedScheme(3, 2))
    assert [balancer.step(None) for _ in range(6)] == [0, 0, 2, 0, 0, 2]


@given(st.lists(st.floats(1e-3, 1e3), max_size=20))
def test_restored_state_continues_the_same_schedule(eigenvalues):
    original, state = DynamicBalancer(), DynamicBalancer().state_dict()
    for eigenvalue in eigenvalues:
        restored = DynamicBalancer()
        restored.load_state_dict(state)
        assert restored.step(eigenvalue) == original.step(eigenvalue)
        state = restored.state_dict()


def test_invalid_max_steps_raises_input_error():
    with pytest.raises(InputError, match='`max_steps` must be >= 1, got 0'):
        DynamicBalancer(max_steps=0)
