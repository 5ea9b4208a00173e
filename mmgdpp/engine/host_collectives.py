"""Collectives on host values. Unlike NCCL's, they do not wait for the GPU."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import torch
import torch.distributed as dist


@lru_cache(maxsize=1)
def _get_gloo_group(world: dist.ProcessGroup) -> dist.ProcessGroup:
    if dist.get_backend() == 'gloo':
        return world
    return cast(dist.ProcessGroup, dist.new_group(backend='gloo'))  # Every rank is a member.


def compute_host_maximum(values: Sequence[int]) -> list[int]:
    """Return the elementwise maximum of ``values`` over all ranks."""
    tensor = torch.tensor(values, dtype=torch.int64, device='cpu')
    dist.all_reduce(tensor, dist.ReduceOp.MAX, _get_gloo_group(dist.group.WORLD))
    return tensor.tolist()
