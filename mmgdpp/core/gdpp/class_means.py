"""The classes in GDPP's kernel: one mean for each class, under a covariance that all share.

This is the model of a linear discriminant analysis. The second moments are those of each row's
difference from its class's mean, so they are pooled over the classes. The means are compared
separately, as averages over whole images, in the metric of the within-class covariance.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.distributed import average_over_ranks, get_world_size

# A class's mean includes the pooled mean with the weight of this many images.
PRIOR_IMAGE_COUNT = 2
# A class with fewer images in a batch decays more slowly, so its average spans as many images.
_MIN_CLASS_BATCH = 4
RIDGE = 0.1  # That of the standardized within-class covariance.


class ClassTarget:
    """The real class means of one stage.

    Args:
        class_sums: For each class, the sum of its images' mean rows extended by 1, ``[C, D + 1]``.
        image_moment: Σ u uᵀ over those extended mean rows u, ``[D + 1, D + 1]``.
        class_sizes: The number of distinct images in each class, ``[C]``.
        device: The device of the generated rows.
        guidance: The factor by which a generated class's offset from the pooled mean is to exceed
            the real one. The target covariance stays the real one.
    """

    def __init__(
        self,
        class_sums: Tensor,
        image_moment: Tensor,
        class_sizes: Tensor,
        device: torch.device,
        guidance: float = 1,
    ) -> None:
        counts = class_sums[:, -1:]
        self._fractions, self._means = counts / counts.sum(), class_sums / counts.clamp_min(1e-9)
        pooled_mean = class_sums.sum(0) / counts.sum()
        shrinkage = (class_sizes / (class_sizes + PRIOR_IMAGE_COUNT))[:, None]
        self._real_offsets = (self._means - pooled_mean) * shrinkage
        within = (image_moment - class_sums.T @ self._means)[:-1, :-1] / counts.sum()
        scale = within.diagonal().clamp_min(0).sqrt()
        scale = 1 / (scale + 0.1 * scale.mean() + 1e-3 * pooled_mean[:-1].abs().mean() + 1e-12)
        ridge = RIDGE * torch.eye(len(scale))
        factor = torch.linalg.cholesky(within * scale.outer(scale) + ridge)
        whitening = torch.linalg.solve_triangular(factor, scale.diag(), upper=False).T
        offsets = guidance * self._real_offsets[:, :-1]
        self._offsets, self._pooled_mean, self._whitening = (
            x.float().to(device) for x in (offsets, pooled_mean[:-1], whitening)
        )

    def center_moment(self, real_moment: Tensor) -> Tensor:
        """Convert the second moment of the real rows to that without their classes' offsets."""
        weighted_offsets = self._fractions * self._real_offsets
        cross = weighted_offsets.T @ self._means
        return real_moment - cross - cross.T + weighted_offsets.T @ self._real_offsets

    def center_rows(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Subtract from each of generated ``rows`` ``[B * P, D]`` its class's target offset."""
        return (rows.unflatten(0, (len(labels), -1)) - self._offsets[labels, None]).flatten(0, 1)

    def compute_errors(self, centered_rows: Tensor, image_count: int) -> Tensor:
        """Compute each image's whitened difference from its class's target mean, ``[B, D]``."""
        means = centered_rows.unflatten(0, (image_count, -1)).mean(1)
        return (means - self._pooled_mean) @ self._whitening


def sum_by_class(values: Tensor, labels: Tensor, class_count: int) -> Tensor:
    """Sum ``values`` ``[B, D]`` extended by 1 within each class, deterministically."""
    membership = labels == torch.arange(class_count, device=labels.device)[:, None]
    return membership.to(values.dtype) @ F.pad(values, (0, 1), value=1)


def compare_class_means(
    errors: Tensor, labels: Tensor, average: Tensor, decay: float, distributed: bool
) -> Tensor:
    """Add a batch to each class's moving average, and return the mean squared class error / 4.

    At that scale it is the log-determinant divergence of a small shift. The gradient is that of
    the batch's class means at the average.

    Args:
        errors: The results of ``compute_errors`` for all stages, ``[B, D]``.
        labels: The class of each image, ``[B]``.
        average: Each class's decayed sum of errors and count, ``[C, D + 1]``. It is updated in
            place, unless the batch is not finite.
        decay: The decay per batch of a class with at least ``_MIN_CLASS_BATCH`` images in it.
        distributed: Whether to use the batches of all ranks.
    """
    sums = sum_by_class(errors.detach(), labels, len(average))
    if distributed:
        sums = average_over_ranks(sums) * get_world_size()
    rates = (1 - decay) * (sums[:, -1:] / _MIN_CLASS_BATCH).clamp_max(1)
    updated = torch.addcmul(sums, average, 1 - rates)
    average.copy_(updated.where(updated.sum().isfinite(), average))
    mean_errors = updated[labels, :-1] / updated[labels, -1:]
    linear_term = (mean_errors * (errors - errors.detach())).sum()
    return (mean_errors.square().sum() / 4 + linear_term / 2) / len(errors)
