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
    starts = range(0, count, chunk_size)
    progress = tqdm(
        starts[get_rank() :: get_world_size()],
        description,
        leave=False,
        disable=True if get_rank() else None,
        unit='chunk',
    )
    results = {start: function(start, min(start + chunk_size, count)).cpu() for start in progress}
    if get_world_size() > 1:
        rank_results: list[dict[int, Tensor]] = [{}] * get_world_size()
        torch.distributed.all_gather_object(rank_results, results)
        results = {start: chunk for chunks in rank_results for start, chunk in chunks.items()}
    return torch.cat([results[start] for start in starts])
