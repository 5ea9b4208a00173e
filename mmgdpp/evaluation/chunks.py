"""Distribute work on samples over the ranks, one chunk at a time."""

from collections.abc import Callable

import torch
from torch import Tensor
from tqdm import tqdm

from mmgdpp.core.distributed import get_rank, get_world_size
from mmgdpp.utils.seeding import CHUNK_SIZE


def map_chunks(
    function: Callable[[int, int], Tensor],
    count: int,
    description: str = 'Evaluating',
    chunk_size: int = CHUNK_SIZE,
) -> Tensor:
    """Call ``function(start, stop)`` for each chunk of ``range(count)``, each on one rank.

    Args:
        function: Returns a tensor for the samples from ``start`` to ``stop``.
        count: The number of samples.
        description: The label of the progress bar.
        chunk_size: The number of samples in a chunk.

    Returns:
        The concatenated results, on the CPU of every rank.
    """
    progress = tqdm(
        list_rank_chunks(count, chunk_size),
        description,
        leave=False,
        disable=True if get_rank() else None,
        unit='chunk',
    )
    results = {start: function(start, stop).cpu() for start, stop in progress}
    if get_world_size() > 1:
        rank_results: list[dict[int, Tensor]] = [{}] * get_world_size()
        torch.distributed.all_gather_object(rank_results, results)
        results = {start: chunk for chunks in rank_results for start, chunk in chunks.items()}
    return torch.cat([results[start] for start in sorted(results)])


def list_rank_chunks(count: int, chunk_size: int) -> list[tuple[int, int]]:
    """Return the ``start`` and ``stop`` of each call that ``map_chunks`` makes on this rank."""
    starts = range(0, count, chunk_size)[get_rank() :: get_world_size()]
    return [(start, min(start + chunk_size, count)) for start in starts]
