"""Differentiable collectives for losses that depend on the global batch.

Each rank computes the same loss L from the exchanged tensors and differentiates it
through its local batch only. Averaging the parameter gradients, as DDP does, would
then give ∇L / world size, so the backward passes here multiply by the world size.
Without a process group every function is the identity.
"""

from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def get_world_size() -> int:
    """Return the number of ranks; 1 without a process group."""
    return dist.get_world_size() if dist.is_initialized() else 1


def get_rank() -> int:
    """Return this process's rank; 0 without a process group."""
    return dist.get_rank() if dist.is_initialized() else 0


class _GatherBatch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        gathered = rows.new_empty(get_world_size(), *rows.shape)
        dist.all_gather(list(gathered), rows.contiguous())
        return gathered.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.chunk(get_world_size())[get_rank()] * get_world_size()


def gather_batch(rows: Tensor) -> Tensor:
    """Concatenate all ranks' ``[B, …]`` rows, in rank order. B must be the same on all ranks."""
    return _GatherBatch.apply(rows) if get_world_size() > 1 else rows


def average_over_ranks(local: Tensor) -> Tensor:
    """Average a tensor over ranks. The gradient passes unchanged to the local term."""
    if get_world_size() == 1:
        return local
    total = local.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    return total / get_world_size() + (local - local.detach())


def average_in_place(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its mean over ranks, in one all-reduce."""
    tensors = list(tensors)
    if get_world_size() > 1 and tensors:
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        dist.all_reduce(flat)
        parts = flat.div_(get_world_size()).split([tensor.numel() for tensor in tensors])
        torch._foreach_copy_(
            tensors, [p.view(t.shape) for p, t in zip(parts, tensors, strict=True)]
        )
