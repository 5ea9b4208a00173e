"""Metrics for data with known modes: class labels or mixture components."""

import math

import torch
from scipy.special import chdtri
from torch import Tensor

from mmgdpp.datasets.mixtures import Mixture


def compute_class_kl(labels: Tensor, real_proportions: Tensor) -> float:
    """Return KL(generated ‖ real) in nats, from labels ``[N]`` and real proportions ``[C]``."""
    fake = torch.bincount(labels, minlength=len(real_proportions)) / len(labels)
    return float((torch.xlogy(fake, fake) - torch.xlogy(fake, real_proportions.float())).sum())


def compute_mixture_metrics(
    points: Tensor, mixture: Mixture, real_proportions: Tensor
) -> dict[str, float]:
    """Compare generated points with a Gaussian mixture.

    A point is of high quality within 3σ of its nearest mean. In more than two dimensions, the
    radius is the one that contains the same 98.9% of real points.

    Args:
        points: CPU tensor of shape ``[N, D]``.
        mixture: The real distribution.
        real_proportions: The probability of each component, of shape ``[C]``.

    Returns:
        ``modes``, the number of components with a high-quality point; ``high_quality``, the
        percentage of such points; ``spread``, their standard deviation within a component,
        divided by σ; and ``kl``, the divergence of the component frequencies.
    """
    rank = len(mixture.basis)
    radius = mixture.sigma * math.sqrt(chdtri(rank, math.exp(-(3**2) / 2)))
    distances, nearest_modes = torch.cdist(points.double(), mixture.means.double()).min(1)
    is_inlier = distances <= radius
    inliers, modes = points[is_inlier].double(), nearest_modes[is_inlier]
    counts = torch.bincount(modes, minlength=len(real_proportions))
    mode_count = int((counts > 0).sum())
    sums = torch.zeros_like(mixture.means).double().index_add(0, modes, inliers)
    residuals = inliers - sums[modes] / counts[modes, None]
    variance = residuals.square().sum() / (rank * max(1, len(inliers) - mode_count))
    return {
        'modes': mode_count,
        'high_quality': 100 * len(inliers) / len(points),
        'spread': math.sqrt(variance) / mixture.sigma,
        'kl': compute_class_kl(nearest_modes, real_proportions),
    }
