"""Classes for unlabeled images: equally large clusters, of which the noise selects one.

One second moment cannot describe a mixture. With these classes the kernel also has a mean for each
cluster, and the generator must produce each with equal probability.
"""

import math

import torch
from torch import Tensor

_ROUND_COUNT = 20
# Relative to the squared distance per standardized feature. Without the high temperatures,
# Sinkhorn's iteration converges slowly where a distant group must be split.
_TEMPERATURES = torch.logspace(1, -2, 100).tolist()
_SHARPNESS = 20  # Most noise vectors give a one-hot code, yet interpolations stay continuous.


def compute_memberships(features: Tensor, cluster_count: int) -> Tensor:
    """Cluster rows ``[N, D]`` by k-means with Sinkhorn's balancing, deterministically.

    Returns:
        Nearly one-hot weights ``[N, cluster_count]``, whose rows sum to 1, and whose columns have
        about equal sums.
    """
    centered = features - features.mean(0)
    std = centered.square().mean(0).sqrt()
    points = centered / (std + 0.1 * std.mean() + 1e-12) / math.sqrt(features.shape[1])
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))
    centers = points[order[torch.arange(cluster_count) % len(points)]]
    biases = points.new_zeros(cluster_count)
    for _ in range(_ROUND_COUNT):
        scores = 2 * points @ centers.T - centers.square().sum(1)
        for temperature in _TEMPERATURES:
            log_memberships = ((scores + biases) / temperature).log_softmax(1)
            biases -= temperature * log_memberships.logsumexp(0)
        centers = log_memberships.softmax(0).T @ points
    return log_memberships.exp()


def encode_clusters(noise: Tensor, cluster_count: int) -> Tensor:
    """Replace the first columns of ``noise`` ``[B, Z]`` by a soft one-hot code of their largest.

    The code has about the mean square of the columns that it replaces.
    """
    code = (_SHARPNESS * noise[:, :cluster_count]).softmax(1) * math.sqrt(cluster_count)
    return torch.cat([code, noise[:, cluster_count:]], 1)


def decode_clusters(noise: Tensor, cluster_count: int) -> Tensor:
    """Return the cluster of each noise vector ``[B, Z]``: the largest of its first columns."""
    return noise[:, :cluster_count].argmax(1)
