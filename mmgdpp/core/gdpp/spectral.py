"""GDPP's Eq. 4 and the ablations of Table 2: the forms that decompose the kernel.

Φ is a batch's features with unit rows, ``[B, D]``. The paper's kernel is ΦΦᵀ, and the dual
kernel ΦᵀΦ has the same non-zero eigenvalues. Only the smaller of the two is decomposed.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.distributed import gather_batch
from mmgdpp.core.linalg import compute_gram_matrix

_EPS = 1e-12
_DETERMINANT_JITTER = 1e-4


def compute_eq4_terms(
    fake: Tensor,
    real: Tensor,
    distributed: bool,
    dual: bool = False,
    magnitude: bool = True,
    structure: bool = True,
    normalize: bool = True,
) -> dict[str, Tensor]:
    """Eq. 4: ``Σ |λ_real - λ_fake|`` and ``-Σ λ̂_real cos(v_real, v_fake)``.

    As printed, v has one entry for each sample, so the batches must have equal sizes: the
    larger is truncated. Each v is signed so that its largest entry is positive.

    With ``dual``, v is a direction in feature space and the cosine is absolute, so neither
    batch order nor sign matters. λ_fake is scaled to the real batch's size.
    """
    if distributed:
        fake, real = gather_batch(fake), gather_batch(real)
    if not dual:
        fake, real = fake[: len(real)], real[: len(fake)]
    size = real.shape[1] if dual else len(real)
    fake_values, fake_vectors = _compute_spectrum(fake, dual, structure)
    real_values, real_vectors = _compute_spectrum(real, dual, structure)
    terms = {}
    if magnitude:
        width = max(len(fake_values), len(real_values))
        fake_padded, real_padded = (
            F.pad(v, (0, width - len(v))) for v in (fake_values, real_values)
        )
        terms['magnitude'] = (real_padded - fake_padded * (len(real) / len(fake))).abs().sum()
    if structure:
        weights = real_values
        if normalize:  # Min-max, over all the kernel's eigenvalues: those not computed are 0.
            lowest = weights[-1] if len(weights) == size else 0
            weights = (weights - lowest) / (weights[0] - lowest + _EPS)
        rank = min(len(fake_values), len(real_values))
        cosines = (fake_vectors[:, :rank] * real_vectors[:, :rank]).sum(0)
        terms['structure'] = -weights[:rank] @ (cosines.abs() if dual else cosines)
    return terms


def compute_determinant_terms(fake: Tensor, real: Tensor, distributed: bool) -> dict[str, Tensor]:
    """Table 2's exact determinant: maximize det L_fake, independently of ``real``.

    The determinant itself underflows, and is 0 once B > D. This is minus its logarithm, for
    each eigenvalue of the smaller kernel.
    """
    values, _ = _compute_spectrum(gather_batch(fake) if distributed else fake, False, False)
    return {'determinant': -(values + _DETERMINANT_JITTER).log().mean()}


def _compute_spectrum(features: Tensor, dual: bool, with_vectors: bool) -> tuple[Tensor, Tensor]:
    """Return the min(B, D) largest eigenvalues, descending, and their unit vectors as columns."""
    use_gram_matrix = len(features) <= features.shape[1]
    if use_gram_matrix:  # Normalizing the Gram matrix saves two passes over wide features.
        products = compute_gram_matrix(features)
        scales = (products.diagonal() + _EPS).rsqrt()
        kernel = products * scales * scales[:, None]
    else:
        scales = (features.square().sum(1) + _EPS).rsqrt()
        kernel = compute_gram_matrix((features * scales[:, None]).T)
    values, vectors = _Eigh.apply(kernel)
    if not with_vectors:
        return values, vectors
    if use_gram_matrix == dual:  # Φ maps eigenvectors between the Gram and dual kernels.
        if dual:
            vectors = features.T @ (vectors * scales[:, None])
        else:
            vectors = features @ vectors * scales[:, None]
        vectors = vectors * (values + _compute_tolerance(values)).rsqrt()
    if not dual:
        vectors = vectors * vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    return values, vectors


def _compute_tolerance(values: Tensor) -> Tensor:
    """Return the threshold below which an eigenvalue or an eigengap is rounding error."""
    return 10 * torch.finfo(values.dtype).eps * (values[0].detach() + 1)


class _Eigh(torch.autograd.Function):
    """``eigh`` of a kernel, descending, whose gradient stays finite where eigenvalues repeat."""

    @staticmethod
    def forward(ctx: Any, kernel: Tensor) -> tuple[Tensor, Tensor]:
        # eigh raises on NaN, which should reach the loss instead. In float32, CUDA's can fail
        # to converge on a collapsed batch.
        finite = kernel.nan_to_num(0, 0, 0)
        values, vectors = torch.linalg.eigh(finite.double() if kernel.is_cuda else finite)
        values = values.flip(0).clamp_min(0).to(kernel.dtype) + 0 * kernel.trace()
        vectors = vectors.flip(1).to(kernel.dtype)
        ctx.save_for_backward(values, vectors)
        return values, vectors

    @staticmethod
    def backward(ctx: Any, grad_values: Tensor, grad_vectors: Tensor) -> Tensor:
        values, vectors = ctx.saved_tensors
        gaps = values - values[:, None]
        inner = vectors.T @ grad_vectors * gaps / (gaps.square() + _compute_tolerance(values) ** 2)
        inner.diagonal().copy_(grad_values)
        return vectors @ inner @ vectors.T
