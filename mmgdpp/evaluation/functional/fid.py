"""The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al. 2017).

With Σ = FᵀF, tr((Σ₁Σ₂)^½) is the sum of the singular values of F₁F₂ᵀ. That needs only a
symmetric eigensolver, and is real and finite for singular covariances.
"""

import math

import torch
from torch import Tensor

_ROWS_PER_CHUNK = 4096


def compute_fid(fake: Tensor, real: Tensor) -> float:
    """Return ‖μ₁ - μ₂‖² + tr(Σ₁ + Σ₂ - 2(Σ₁Σ₂)^½) for features ``[N, D]`` and ``[M, D]``."""
    (fake_mean, fake_factor), (real_mean, real_factor) = map(_fit_gaussian, (fake, real))
    mean_term = float((fake_mean - real_mean).square().sum())
    return mean_term + _compute_covariance_term(fake_factor, real_factor)


def compute_frechet_distance(
    fake_mean: Tensor, fake_covariance: Tensor, real_mean: Tensor, real_covariance: Tensor
) -> tuple[float, float]:
    """Return the mean term and the covariance term, from CPU moments ``[D]`` and ``[D, D]``."""
    factors = (_factorize_covariance(x.double()) for x in (fake_covariance, real_covariance))
    return float((fake_mean - real_mean).square().sum()), _compute_covariance_term(*factors)


def _fit_gaussian(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and a factor F of the unbiased covariance, in float64."""
    count, width = features.shape
    chunks = features.cpu().split(_ROWS_PER_CHUNK)
    mean = torch.stack([chunk.sum(0, dtype=torch.float64) for chunk in chunks]).sum(0) / count
    if count <= width:
        return mean, (features.cpu() - mean) / math.sqrt(count - 1)
    scatter = mean.new_zeros(width, width)
    for chunk in chunks:
        centered = (chunk - mean).numpy()
        scatter += torch.from_numpy(centered.T @ centered)  # NumPy computes only one triangle.
    return mean, _factorize_covariance(scatter / (count - 1))


def _factorize_covariance(covariance: Tensor) -> Tensor:
    factor, error_code = torch.linalg.cholesky_ex(covariance, upper=True)
    if not error_code:
        return factor
    eigenvalues, eigenvectors = torch.linalg.eigh(covariance)
    return (eigenvectors * eigenvalues.clamp_min(0).sqrt()).T


def _compute_covariance_term(first_factor: Tensor, second_factor: Tensor) -> float:
    smaller, larger = sorted((first_factor, second_factor), key=len)
    product = smaller @ larger.T
    singular_values = torch.linalg.eigvalsh(product @ product.T).clamp_min(0).sqrt()
    traces = smaller.square().sum() + larger.square().sum()
    return max(0.0, float(traces - 2 * singular_values.sum()))
