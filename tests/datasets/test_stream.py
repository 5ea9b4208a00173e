import multiprocessing
import shutil
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp import datasets
from mmgdpp.datasets.stream import sample_indices, stream_batches


@given(length=st.integers(1, 40), size=st.integers(1, 40), seed=st.integers(0, 99))
def test_stream_concatenates_epoch_permutations_for_any_batch_size(length, size, seed):
    size = min(size, length)
    batches = np.concatenate(
        [sample_indices(length, seed, n * size, size) for n in range(3 * length)]
    )
    epochs = [sample_indices(length, seed, n * length, length) for n in range(3)]
    assert (batches[: 3 * length] == np.concatenate(epochs)).all()
    assert all(sorted(epoch) == list(range(length)) for epoch in epochs)


@pytest.mark.parametrize('is_balanced', [False, True])
def test_ranks_read_slices_of_one_global_batch(is_balanced, photos, monkeypatch):
    dataset = datasets.ImageFolder(photos, 8)
    labels = dataset.labels.numpy() if is_balanced else None
    stream = partial(stream_batches, dataset, seed=1, start=0, balanced_labels=labels)
    global_batches = [batch.samples for batch in islice(stream(8), 9)]
    monkeypatch.setattr('mmgdpp.datasets.stream.get_world_size', lambda: 2)
    for rank in range(2):
        monkeypatch.setattr('mmgdpp.datasets.stream.get_rank', lambda rank=rank: rank)
        for expected, batch in zip(global_batches, stream(4), strict=False):
            assert torch.equal(batch.samples, expected.chunk(2)[rank])


def test_spawned_worker_yields_the_same_batches(photos, tmp_path, monkeypatch):
    dataset = datasets.ImageFolder(shutil.make_archive(tmp_path / 'photos', 'zip', photos), 8)
    monkeypatch.setattr(
        torch.utils.data.DataLoader,
        'multiprocessing_context',
        property(lambda self: multiprocessing.get_context('spawn'), lambda self, context: None),
    )
    expected = list(islice(stream_batches(dataset, 8, 1, 0), 8))
    for expected_batch, batch in zip(
        expected, stream_batches(dataset, 8, 1, 0, num_workers=1), strict=False
    ):
        assert torch.equal(batch.samples, expected_batch.samples)
        assert torch.equal(batch.labels, expected_batch.labels)
