"""Training batches as a function of the seed and the number of samples already consumed.

A run reads one infinite sequence of shuffled epochs. A step takes the next
``world_size * batch_size`` samples, and each rank takes its slice of those. A resumed run
therefore seeks in constant time, and two ranks with batch size B read what one with 2B reads.
The same holds for the class-balanced sequence of ``BalancedOrder``.
"""

import signal
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mmgdpp.core.distributed import get_rank, get_world_size
from mmgdpp.datasets.balanced_order import BalancedOrder
from mmgdpp.datasets.base import AnyDataset, Batch, BatchDataset, fetch_batch
from mmgdpp.datasets.mmagic_datasets import load_item
from mmgdpp.errors import InputError
from mmgdpp.utils.seeding import set_stream_seed

StreamItem = Batch | dict[str, Any] | InputError


@lru_cache(maxsize=2)
def _get_epoch_permutation(length: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(length)


def sample_indices(length: int, seed: int, start: int, size: int) -> np.ndarray:
    """Return positions ``start`` to ``start + size`` of the shuffled sequence of dataset indices.

    ``size`` must not exceed the dataset's ``length``.
    """
    epoch, offset = divmod(start, length)
    head = _get_epoch_permutation(length, seed, epoch)[offset : offset + size]
    if len(head) == size:
        return head
    tail = _get_epoch_permutation(length, seed, epoch + 1)[: size - len(head)]
    return np.concatenate([head, tail])


def _get_sequential_indices(length: int, start: int, size: int) -> np.ndarray:
    return np.arange(start, start + size) % length


@dataclass
class _BatchesByPosition(Dataset):
    dataset: AnyDataset
    batch_size: int
    seed: int
    get_indices: Callable[[int, int], np.ndarray]

    def __getitem__(self, start: int) -> StreamItem:
        indices = self.get_indices(start, self.batch_size)
        try:
            if isinstance(self.dataset, BatchDataset):
                return fetch_batch(self.dataset, indices)
            from mmengine.dataset import pseudo_collate

            set_stream_seed(self.seed, 'augmentation', start)
            return pseudo_collate([load_item(self.dataset, int(index)) for index in indices])
        except InputError as error:
            return error  # DataLoader would wrap a raised error in the worker's traceback.


def ignore_termination_signals(worker_id: int) -> None:
    """Leave SIGINT and SIGTERM to the main process, which saves a checkpoint first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _skip_collation(batch: Any) -> StreamItem:
    return batch


def stream_batches(
    dataset: AnyDataset,
    batch_size: int,
    seed: int,
    start: int,
    shuffle: bool = True,
    num_workers: int = 0,
    balanced_labels: np.ndarray | None = None,
) -> Generator[StreamItem, None, None]:
    """Yield this rank's batches indefinitely.

    Args:
        dataset: An mmgdpp or MMagic dataset.
        batch_size: The number of samples per rank and step.
        seed: The seed of the epoch permutations and of MMagic's random transforms.
        start: The number of samples that all ranks have already consumed.
        shuffle: Whether to permute each epoch.
        num_workers: The number of worker processes. It does not affect the batches.
        balanced_labels: The class of each sample, to draw all classes equally often.

    Yields:
        A ``Batch`` for an mmgdpp dataset, a collated dict for an MMagic dataset, or the
        ``InputError`` of an unreadable file.
    """
    get_indices: Callable[[int, int], np.ndarray]
    if balanced_labels is not None:
        get_indices = BalancedOrder(balanced_labels, seed).get_indices
    elif shuffle:
        get_indices = partial(sample_indices, len(dataset), seed)
    else:
        get_indices = partial(_get_sequential_indices, len(dataset))
    batches = _BatchesByPosition(dataset, batch_size, seed, get_indices)
    positions = count(start + get_rank() * batch_size, batch_size * get_world_size())
    if not num_workers:
        yield from map(batches.__getitem__, positions)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=positions,
        num_workers=num_workers,
        collate_fn=_skip_collation,
        worker_init_fn=ignore_termination_signals,
        generator=torch.Generator(),
    )
    iterator: Any = iter(loader)
    try:
        yield from iterator
    finally:
        iterator._shutdown_workers()
