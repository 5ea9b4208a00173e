"""Read image files in worker processes while the GPU computes."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from mmgdpp.core.distributed import get_world_size
from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.datasets.stream import ignore_termination_signals
from mmgdpp.errors import InputError
from mmgdpp.utils.device import get_device

_Result = TypeVar('_Result')
_MAX_WORKERS = 16
_MIN_FILES_PER_WORKER = 1024


def get_worker_count(file_count: int) -> int:
    """Return the number of workers for ``file_count`` files; 0 if the network needs the CPU."""
    if get_device() != 'cuda':
        return 0
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else 1
    return min(_MAX_WORKERS, core_count // get_world_size(), file_count // _MIN_FILES_PER_WORKER)


def map_index_batches(
    function: Callable[[np.ndarray], _Result], index_batches: Sequence[np.ndarray]
) -> Iterator[_Result]:
    """Yield ``function(indices)`` for each batch of file indices, in order."""
    if not (worker_count := get_worker_count(sum(map(len, index_batches)))):
        yield from map(function, index_batches)
        return
    loader: DataLoader = DataLoader(
        index_batches,  # type: ignore[arg-type]
        batch_size=None,
        num_workers=worker_count,
        collate_fn=partial(_return_input_error, function),
        generator=torch.Generator(),  # Leaves the global generator unchanged.
        prefetch_factor=1,
        worker_init_fn=ignore_termination_signals,
    )
    for result in loader:
        if isinstance(result, InputError):
            raise result
        yield result


def iter_sample_batches(
    dataset: AnyDataset,
    index_batches: Sequence[np.ndarray],
    transform: Callable[[Tensor], Tensor] = Tensor.contiguous,
) -> Iterator[Tensor]:
    """Yield ``transform(samples)`` for each batch of indices, in order."""
    apply = map_index_batches if isinstance(dataset, ImageFolder) else map
    return map(torch.from_numpy, apply(partial(_read_array, dataset, transform), index_batches))


def split_indices(indices: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Split ``indices`` into consecutive batches."""
    return [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]


def _read_array(
    dataset: AnyDataset, transform: Callable[[Tensor], Tensor], indices: np.ndarray
) -> np.ndarray:
    # A tensor would pass through /dev/shm, which has only 64 MB in a default container.
    return transform(fetch_batch(dataset, indices).samples).numpy()


def _return_input_error(function: Callable[[np.ndarray], Any], indices: Any) -> Any:
    try:
        return function(indices)
    except InputError as error:  # DataLoader would add a traceback to the message.
        return error
