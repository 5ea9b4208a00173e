"""The kernel distance of Bińkowski et al. (2018), with the kernel (x·y / D + 1)³."""

import numpy as np
import torch
from torch import Tensor

_TILE_SIZE = 512
_TORCH_FIDELITY_SEED = 2020


def compute_kid(
    fake: Tensor, real: Tensor, subset_count: int = 100, subset_size: int = 1000
) -> float:
    """Average the unbiased squared MMD over the random subsets that torch-fidelity draws.

    Args:
        fake: Generated features of shape ``[N, D]``.
        real: Real features of shape ``[M, D]``.
        subset_count: The number of subsets.
        subset_size: The rows in each subset; reduced to ``min(N, M)`` if that is smaller.
    """
    size = min(subset_size, len(fake), len(real))
    generator = np.random.RandomState(_TORCH_FIDELITY_SEED)
    subsets = np.array(
        [
            [generator.choice(len(features), size, replace=False) for features in (fake, real)]
            for _ in range(subset_count)
        ]
    )
    fake_subsets, real_subsets = torch.from_numpy(subsets).to(fake.device).unbind(1)
    if max(len(fake), len(real)) ** 2 < subset_count * size**2:
        # The subsets overlap, so evaluating each pair of rows once is cheaper.
        fake_masks, real_masks = (
            features.new_zeros(subset_count, len(features)).scatter_(1, indices, 1)
            for features, indices in ((fake, fake_subsets), (real, real_subsets))
        )
        return _sum_mmd(fake, real, fake_masks, real_masks, size) / subset_count
    mask = fake.new_ones(1, size)
    pairs = zip(fake_subsets, real_subsets, strict=True)
    return sum(_sum_mmd(fake[i], real[j], mask, mask, size) for i, j in pairs) / subset_count


def _sum_mmd(
    fake: Tensor, real: Tensor, fake_masks: Tensor, real_masks: Tensor, size: int
) -> float:
    """Sum the squared MMD over subsets of ``size`` rows, given as 0/1 masks ``[S, N]``."""
    within = _sum_kernel(fake, fake, fake_masks, fake_masks, is_symmetric=True)
    within += _sum_kernel(real, real, real_masks, real_masks, is_symmetric=True)
    between = _sum_kernel(fake, real, fake_masks, real_masks)
    return within / (size * (size - 1)) - 2 * between / size**2


def _sum_kernel(
    rows: Tensor,
    columns: Tensor,
    row_masks: Tensor,
    column_masks: Tensor,
    is_symmetric: bool = False,
) -> float:
    """Sum the kernel over each subset's pairs; without the diagonal if ``is_symmetric``."""
    one, sums = rows.new_ones(()), []
    for i in range(0, len(rows), _TILE_SIZE):
        for j in range(i if is_symmetric else 0, len(columns), _TILE_SIZE):
            row_slice, column_slice = slice(i, i + _TILE_SIZE), slice(j, j + _TILE_SIZE)
            kernel = one.addmm(rows[row_slice], columns[column_slice].T, alpha=1 / rows.shape[1])
            kernel.pow_(3)
            if is_symmetric and i == j:
                kernel.fill_diagonal_(0)
            weighted = (row_masks[:, row_slice] @ kernel).mul_(column_masks[:, column_slice])
            sums.append(weighted.sum(0) * (2 if is_symmetric and i != j else 1))
    return float(torch.cat(sums).cpu().double().sum())
