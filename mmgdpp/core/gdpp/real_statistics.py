"""Accumulate the real data's statistics that GDPP on a frozen network needs, in one pass."""

from collections import defaultdict
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.distributed import gather_batch
from mmgdpp.core.gdpp.class_means import sum_by_class
from mmgdpp.core.gdpp.clusters import compute_memberships
from mmgdpp.errors import InputError

# Lists of float64 CPU tensors. Rows x and each image's mean row u are extended by a constant 1.
# - real_moments: E[x xᵀ] of each stage, [D + 1, D + 1].
# With classes or clusters, also:
# - image_moments: Σ u uᵀ of each stage, [D + 1, D + 1].
# - class_sums: Σ u within each class of each stage, [C, D + 1].
# - class_sizes: one tensor, the number of distinct images in each class, [C].
RealStatistics = dict[str, list[Tensor]]


def accumulate_statistics(
    batches: Iterable[tuple[list[Tensor], Tensor | None]],
    class_count: int,
    is_sharded: bool = False,
) -> RealStatistics:
    """Compute the statistics of real images.

    Args:
        batches: Each stage's rows ``[B, P, D]``, and the labels ``[B]`` or None.
        class_count: The number of classes. Without labels, that many clusters are the classes.
        is_sharded: Whether each rank has other images, which are then clustered together.

    Raises:
        InputError: If there is no batch, or the rows are not finite.
    """
    totals: dict[str, dict[int, Tensor]] = defaultdict(dict)
    unlabeled_means: dict[int, list[Tensor]] = defaultdict(list)
    for stages, labels in batches:
        for index, rows in enumerate(stages):
            sums = {'real_moments': _sum_outer_products(rows.flatten(0, 1))}
            if class_count:
                # In float32, classes of one image would get an indefinite covariance.
                means = rows.mean(1).double()
                sums['image_moments'] = _sum_outer_products(means.cpu())
                if labels is None:
                    unlabeled_means[index].append(means)
                else:
                    sums['class_sums'] = sum_by_class(means.cpu(), labels.cpu(), class_count)
            for name, value in sums.items():
                totals[name][index] = totals[name].get(index, 0) + value
    statistics = {name: list(values.values()) for name, values in totals.items()}
    if not statistics or not all(total.isfinite().all() for total in statistics['real_moments']):
        raise InputError('GDPP requires at least one real image, with finite features.')
    statistics['real_moments'] = [total / total[-1, -1] for total in statistics['real_moments']]
    if unlabeled_means:
        stage_means = [torch.cat(means) for means in unlabeled_means.values()]
        statistics['class_sums'] = _sum_by_cluster(stage_means, class_count, is_sharded)
    if class_count:
        statistics['class_sizes'] = [statistics['class_sums'][0][:, -1].clone()]
    return statistics


def _sum_by_cluster(stage_means: list[Tensor], count: int, is_sharded: bool) -> list[Tensor]:
    """Return each stage's ``class_sums``; if sharded, their mean over the ranks."""
    all_means = [(gather_batch(means) if is_sharded else means).cpu() for means in stage_means]
    memberships = compute_memberships(torch.cat(all_means, 1), count)
    memberships *= len(stage_means[0]) / len(memberships)
    return [memberships.T @ F.pad(means, (0, 1), value=1) for means in all_means]


def _sum_outer_products(rows: Tensor) -> Tensor:
    mean = rows.mean(0)
    centered = F.pad(rows - mean, (0, 1))  # Their products are accurate in float32 at any mean.
    offset = F.pad(mean, (0, 1), value=1).cpu().double()
    return (centered.T @ centered).cpu() + len(rows) * torch.outer(offset, offset)
