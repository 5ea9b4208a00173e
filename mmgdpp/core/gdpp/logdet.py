"""GDPP's default form: a divergence between two DPP kernels, from their normalizers.

With Φ a batch's centered unit features and C = ΦᵀΦ / B, the loss is

    logdet(I + α (C_real + C_fake) / 2) - ½ logdet(I + α C_real) - ½ logdet(I + α C_fake).

Before normalization, each row is extended by one constant coordinate, a tenth of the real rows'
RMS norm. That bounds the gradient of a short row, and makes a batch that has shrunk toward the
mean look collapsed. The loss is invariant to a common shift and scale of both batches.

logdet is strictly concave, so this is 0 if the two kernels agree and positive otherwise. It
needs no eigenvector, and on a GPU no host synchronization. Every matrix factored has
eigenvalues in [1, 1 + α], so float32 is enough on any input.
"""

import warnings
from functools import cache
from numbers import Real
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from mmgdpp.core.distributed import average_over_ranks, gather_batch, get_world_size
from mmgdpp.core.gdpp.standardize import standardize_features
from mmgdpp.core.linalg import compute_cholesky_factor, whiten
from mmgdpp.errors import InputError

# The moments need three factorizations of size D, and the Gram matrix one of 2B and two of B.
_MAX_ROWS_PER_FEATURE = 1.75


def compute_logdet_terms(
    fake: Tensor,
    real: Tensor,
    distributed: bool,
    alpha: float | None = None,
    max_features: int | None = None,
    standardize: bool = False,
) -> dict[str, Tensor]:
    """Compute the log-determinant divergence of features ``[B, D]``.

    Args:
        fake: Generated features.
        real: Real features.
        distributed: Whether to use every rank's batch.
        alpha: Directions with more than about 1 / α of the variance contribute fully. The default
            is a quarter of the smaller batch. Far above that, sampling noise alone sets two
            batches of wide features so far apart that a collapsed batch has a lower loss.
        max_features: Wider features are first projected to this width. The default is 1,024
            up to a batch of 64, and falls to 256 at a batch of 256, which bounds the cost.
        standardize: First give each feature mean 0 and variance 1 within its own batch. The
            loss then depends on the correlations of features, not on their mean or scale.
    """
    ranks = get_world_size() if distributed else 1
    count = min(len(fake), len(real)) * ranks
    if alpha is None:
        alpha = count / 4
    if max_features is None:
        max_features = 1024 if count <= 64 else 512 if count < 256 else 256
    is_numeric = isinstance(alpha, Real) and isinstance(max_features, Real)
    if not (is_numeric and alpha > 0 and max_features >= 1):
        raise InputError(
            f'GDPP requires alpha > 0 and max_features >= 1, got {alpha!r} and {max_features!r}.'
        )
    if standardize:
        fake, real = (
            standardize_features(fake, distributed),
            standardize_features(real, distributed),
        )
    fake, real = project_features(fake, max_features), project_features(real, max_features)
    if alpha > count / 2 and fake.shape[1] > count:
        warnings.warn(
            f'GDPP: alpha={alpha} is above half the batch size of {count}, with {fake.shape[1]} '
            'features. Unless their rank is below the batch size, a collapsed batch then has a '
            'lower loss than a real one. Remove `alpha`, or increase the batch size.',
            stacklevel=2,
        )
    # One process takes the cheaper side. Ranks take the one for which they exchange less data.
    max_row_count = fake.shape[1] * (1 if distributed else _MAX_ROWS_PER_FEATURE)
    if (len(fake) + len(real)) * ranks > max_row_count:
        return {'logdet': _MomentLogdet.apply(fake, real, alpha, distributed)}
    if distributed:
        fake, real = gather_batch(fake), gather_batch(real)
    return {'logdet': _GramLogdet.apply(fake, real, alpha)}


# Never evicted, because a CUDA graph may refer to these tensors.
@cache
def _get_random_signs(count: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        bits = torch.randint(2, (count,), generator=torch.Generator().manual_seed(0), device='cpu')
        return (2 * bits - 1).to(device, dtype)


def project_features(features: Tensor, width: int) -> Tensor:
    """Project ``[B, D]`` to ``[B, min(D, width)]`` with a fixed count sketch.

    Features are multiplied by random signs and summed by index modulo ``width``, which
    preserves inner products in expectation.
    """
    if features.shape[1] <= width:
        return features
    signed = features * _get_random_signs(features.shape[1], features.device, features.dtype)
    if padding := -features.shape[1] % width:
        signed = F.pad(signed, (0, padding))
    return signed.view(len(features), -1, width).sum(1)


@cache
def _get_identity(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        return torch.eye(size, device=device, dtype=dtype)


def _factorize(matrices: Tensor, weight: float = 1) -> Tensor:
    """Compute the Cholesky factor of I + weight * matrix."""
    identity = _get_identity(matrices.shape[-1], matrices.device, matrices.dtype)
    return compute_cholesky_factor(identity.add(matrices, alpha=weight))


def _invert_factor(factor: Tensor) -> Tensor:
    return whiten(factor, _get_identity(factor.shape[-1], factor.device, factor.dtype))


def _compute_divergence(mixture_factor: Tensor, fake_factor: Tensor, real_factor: Tensor) -> Tensor:
    logs = torch.cat(
        [mixture_factor.diagonal().square(), fake_factor.diagonal(), real_factor.diagonal()]
    ).log_()
    return logs[: len(mixture_factor)].sum() - logs[len(mixture_factor) :].sum()


def compare_moments(
    fake_moment: Tensor, real_moment: Tensor, alpha: float = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute the log-determinant divergence of two second moments ``[D, D]``.

    Returns:
        The divergence, and the two arguments of ``compute_moment_gradient``.
    """
    mixture_factor = _factorize(fake_moment + real_moment, alpha / 2)
    fake_factor, real_factor = _factorize(fake_moment, alpha), _factorize(real_moment, alpha)
    divergence = _compute_divergence(mixture_factor, fake_factor, real_factor)
    return divergence, mixture_factor, fake_factor


def compute_moment_gradient(mixture_factor: Tensor, fake_factor: Tensor) -> Tensor:
    """Compute 2 / α times the divergence's gradient with respect to the generated moment."""
    mixture, fake = _invert_factor(mixture_factor), _invert_factor(fake_factor)
    return (mixture.T @ mixture).addmm_(fake.T, fake, alpha=-1)


def _compute_squared_offset(real_mean_square: Tensor) -> Tensor:
    """Compute the square of the constant coordinate, from the real rows' mean squared norm."""
    return real_mean_square.mul(1e-2).add_(1e-14)  # Positive even for constant real features.


def _compute_row_scales(squared_norms: Tensor, count: int, alpha: float) -> Tensor:
    """Compute the row scales that give each batch ZᵀZ = α C. The first batch has ``count`` rows."""
    weighted = squared_norms * (count / alpha)
    if len(squared_norms) != 2 * count:
        weighted[count:] *= len(squared_norms) / count - 1
    return weighted.rsqrt_()


class _GramLogdet(torch.autograd.Function):
    """For wide features: logdet(I + ZᵀZ) = logdet(I + ZZᵀ).

    Rows are normalized on their Gram matrix, and the backward pass is one product with them.
    """

    @staticmethod
    def forward(ctx: Any, fake: Tensor, real: Tensor, alpha: float) -> Tensor:
        split = len(real)  # The real rows come first.
        rows = torch.cat([real, fake]).sub_(real.mean(0))
        # A Cholesky factorization does not read the upper right block, so that is not computed.
        kernel = rows.new_zeros(len(rows), len(rows))
        fake_rows, real_block = kernel[split:], kernel[:split, :split]
        fake_rows.addmm_(rows[split:], rows.T)
        real_block.addmm_(rows[:split], rows[:split].T)
        kernel += _compute_squared_offset(real_block.diagonal().mean())
        scales = _compute_row_scales(kernel.diagonal(), split, alpha)
        scales = torch.outer(scales, scales)
        kernel *= scales
        mixture_factor, fake_factor = _factorize(kernel, 0.5), _factorize(fake_rows[:, split:])
        ctx.save_for_backward(rows, scales[split:], fake_rows, mixture_factor, fake_factor)
        ctx.alpha = alpha
        return _compute_divergence(mixture_factor, fake_factor, _factorize(real_block))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor, None, None]:
        rows, scales, kernel, mixture_factor, fake_factor = ctx.saved_tensors
        count, split = len(fake_factor), len(rows) - len(fake_factor)
        with torch.autocast(rows.device.type, enabled=False):
            # The last rows of (L Lᵀ)⁻¹ are [0, T⁻ᵀ] L⁻¹, where T is the last diagonal block of L.
            last_rows = F.pad(_invert_factor(mixture_factor[split:, split:]).T, (split, 0))
            coefficients = torch.linalg.solve_triangular(
                mixture_factor, last_rows, upper=False, left=False
            )
            fake_inverse = _invert_factor(fake_factor)
            coefficients[:, split:].addmm_(fake_inverse.T, fake_inverse, alpha=-1)
            # Through the normalization: remove the component along each row.
            radial = (coefficients * kernel).sum(1)
            coefficients.diagonal(split).sub_(radial, alpha=count / ctx.alpha)
            return coefficients.mul_(scales).mul_(grad_loss) @ rows, None, None


class _MomentLogdet(torch.autograd.Function):
    """For narrow features. With ``reduce``, ranks exchange only their D x D moments."""

    @staticmethod
    def forward(ctx: Any, fake: Tensor, real: Tensor, alpha: float, reduce: bool) -> Tensor:
        average = average_over_ranks if reduce else lambda local: local
        count = len(fake)
        rows = torch.cat([fake, real]).sub_(average(real.mean(0)))
        squared_norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True).square_()
        squared_offset = _compute_squared_offset(average(squared_norms[count:].mean()))
        scales = _compute_row_scales(squared_norms.add_(squared_offset), count, alpha)
        rows = torch.cat([rows, squared_offset.sqrt().expand(len(rows), 1)], 1)
        z_fake, z_real = rows.mul_(scales).tensor_split([count])
        moments = average(torch.stack([z_fake.T @ z_fake, z_real.T @ z_real]))
        divergence, *factors = compare_moments(moments[0], moments[1])
        ctx.save_for_backward(z_fake, scales[:count], *factors)
        ctx.alpha = alpha
        return divergence

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_loss: Tensor) -> tuple[Tensor, None, None, None]:
        z_fake, scales, *factors = ctx.saved_tensors
        with torch.autocast(z_fake.device.type, enabled=False):
            grad = z_fake @ compute_moment_gradient(*factors)
        radial = (grad * z_fake).sum(1, keepdim=True)
        grad.addcmul_(z_fake, radial, value=-len(z_fake) / ctx.alpha)
        return grad[:, :-1] * (scales * grad_loss), None, None, None
