"""The Vendi score and the number of statistically different bins (NDB)."""

import math
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from scipy.special import ndtri
from torch import Tensor

if TYPE_CHECKING:
    from sklearn.cluster import KMeans


def compute_kernel_spectrum(features: Tensor, origin: Tensor) -> Tensor:
    """Compute the eigenvalues of the cosine kernel of ``features - origin``, divided by N.

    Args:
        features: Tensor of shape ``[N, D]``.
        origin: Tensor of shape ``[D]``.

    Returns:
        CPU tensor of shape ``[min(N, D)]``, in descending order.
    """
    rows = F.normalize(features - origin, dim=1)
    gram = rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows
    return torch.linalg.eigvalsh(gram.cpu().double() / len(rows)).flip(0).clamp_min(0)


def compute_vendi_score(features: Tensor, origin: Tensor) -> float:
    """Return the exponential entropy of ``compute_kernel_spectrum`` (Friedman and Dieng 2023)."""
    spectrum = compute_kernel_spectrum(features, origin)
    return math.exp(-torch.xlogy(spectrum, spectrum).sum())


def fit_kmeans(features: Tensor, cluster_count: int) -> 'KMeans':
    """Cluster features ``[N, D]``, with at most one cluster for every two distinct rows."""
    from sklearn.cluster import KMeans

    features = features.cpu()
    cluster_count = max(1, min(cluster_count, len(features[:1000].unique(dim=0)) // 2))
    return KMeans(cluster_count, n_init=1, random_state=0).fit(features.numpy())


def compute_ndb(
    fake: Tensor, real: Tensor, bin_count: int = 100, significance_level: float = 0.05
) -> int:
    """Count the k-means bins whose proportions differ by a z-test (Richardson and Weiss 2018).

    Args:
        fake: Generated features of shape ``[N, D]``.
        real: Real features of shape ``[M, D]``, which define the bins.
        bin_count: The maximum number of bins.
        significance_level: The level of each two-sided test.
    """
    kmeans = fit_kmeans(real, bin_count)
    real_counts, fake_counts = (
        torch.bincount(torch.from_numpy(labels), minlength=kmeans.n_clusters).double()
        for labels in (kmeans.labels_, kmeans.predict(fake.cpu().numpy()))
    )
    pooled = (real_counts + fake_counts) / (len(real) + len(fake))
    standard_error = (pooled * (1 - pooled) * (1 / len(real) + 1 / len(fake))).sqrt()
    difference = (real_counts / len(real) - fake_counts / len(fake)).abs()
    return int((difference > ndtri(1 - significance_level / 2) * standard_error).sum())
