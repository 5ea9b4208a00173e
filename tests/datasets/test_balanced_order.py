import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.datasets.balanced_order import BalancedOrder

LABELS = st.lists(st.sampled_from([0, 0, 0, 1, 2, 7]), min_size=1, max_size=30).map(np.array)


@given(labels=LABELS, seed=st.integers(0, 2**32))
def test_each_round_has_every_class_and_each_class_cycles_through_its_samples(labels, seed):
    classes = np.unique(labels)
    indices = BalancedOrder(labels, seed).get_indices(0, 600 * len(classes))
    assert (np.sort(labels[indices].reshape(600, -1)) == classes).all()
    for label in classes:
        members, drawn = np.flatnonzero(labels == label), indices[labels[indices] == label]
        epochs = drawn[: 600 - 600 % len(members)].reshape(-1, len(members))
        assert (np.sort(epochs) == members).all()
        assert len(members) == 1 or (epochs != epochs[0]).any()


@given(labels=LABELS, start=st.integers(0, 10**12), size=st.integers(1, 300))
def test_indices_depend_only_on_seed_and_position(labels, start, size):
    expected = BalancedOrder(labels, 1).get_indices(start, 2 * size)
    order = BalancedOrder(labels, 1)
    assert (order.get_indices(start + size, size) == expected[size:]).all()
    assert (order.get_indices(start, size) == expected[:size]).all()


def test_class_order_is_random_with_more_classes_than_a_batch():
    labels = np.repeat(np.arange(1000), np.arange(1000) % 5 + 1)
    rounds = [labels[BalancedOrder(labels, seed).get_indices(0, 2000)] for seed in (1, 2)]
    orders = np.reshape(rounds, (4, 1000))
    assert (np.sort(orders) == np.arange(1000)).all()
    assert np.abs(np.corrcoef(orders) - np.eye(4)).max() < 0.15
