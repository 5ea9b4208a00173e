"""The sliced Wasserstein distance."""

import torch
import torch.nn.functional as F
from torch import Tensor


def compute_sliced_wasserstein(
    first: Tensor, second: Tensor, repeats: int = 4, direction_count: int = 128
) -> float:
    """Average the 1-D Wasserstein distance over random projections.

    Args:
        first: CPU tensor of shape ``[N, D]``.
        second: CPU tensor of the same shape.
        repeats: The number of direction sets drawn from torch's global generator.
        direction_count: The number of directions in each set.
    """
    total = 0.0
    for _ in range(repeats):
        directions = F.normalize(torch.randn(first.shape[1], direction_count), dim=0).T
        for chunk in directions.split(16):
            first_projections, second_projections = chunk @ first.T, chunk @ second.T
            first_projections.numpy().sort()  # NumPy's sort is vectorized; torch's is not.
            second_projections.numpy().sort()
            total += float(first_projections.sub_(second_projections).abs_().sum())
    return total / (repeats * direction_count * len(first))
