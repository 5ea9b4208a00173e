"""Accumulate the real data's statistics that GDPP on a frozen network needs, in one pass."""

from collections import defaultdict
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.gdpp.class_means import sum_by_class
from mmgdpp.errors import InputError

# Lists of float64 CPU tensors. Rows x and each image's mean row u are extended by a constant 1.
# - real_moments: E[x xᵀ] of each stage, [D + 1, D + 1].
# With classes, also:
# - image_moments: Σ u uᵀ of each stage, [D + 1, D + 1].
# - class_sums: Σ u within each class of each stage, [C, D + 1].
# - class_sizes: one tensor, the number of distinct images in each class, [C].
RealStatistics = dict[str, list[Tensor]]


def accumulate_statistics(
    batches: Iterable[tuple[list[Tensor], Tensor | None]], class_count: int
) -> RealStatistics:
    """Compute the statistics of batches of each stage's rows ``[B * P, D]`` and labels ``[B]``.

    Raises:
        InputError: If there is no batch, or the rows are not finite.
    """
    totals: dict[str, dict[int, Tensor]] = defaultdict(dict)
    for stages, labels in batches:
        for index, rows in enumerate(stages):
            sums = {'real_moments': _sum_outer_products(rows)}
            if labels is not None:
                # In float32, classes of one image would get an indefinite covariance.
                means = rows.unflatten(0, (len(labels), -1)).mean(1).cpu().double()
                sums['image_moments'] = _sum_outer_products(means)
                sums['class_sums'] = sum_by_class(means, labels.cpu(), class_count)
            for name, value in sums.items():
                totals[name][index] = totals[name].get(index, 0) + value
    statistics = {name: list(values.values()) for name, values in totals.items()}
    if not statistics or not all(total.isfinite().all() for total in statistics['real_moments']):
        raise InputError('GDPP requires at least one real image, with finite features.')
    statistics['real_moments'] = [total / total[-1, -1] for total in statistics['real_moments']]
    if 'class_sums' in statistics:
        statistics['class_sizes'] = [statistics['class_sums'][0][:, -1].clone()]
    return statistics


def _sum_outer_products(rows: Tensor) -> Tensor:
    mean = rows.mean(0)
    centered = F.pad(rows - mean, (0, 1))  # Their products are accurate in float32 at any mean.
    offset = F.pad(mean, (0, 1), value=1).cpu().double()
    return (centered.T @ centered).cpu() + len(rows) * torch.outer(offset, offset)
