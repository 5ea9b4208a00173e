"""Incremental linear discriminant analysis (LDA).

Equation numbers refer to Sun, Ozay and Okatani (2017). C is the number of classes and M the
number of features. All computation is in float64 (float32 on a device without float64),
regardless of the input dtype and autocast.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx, once_differentiable

from mmgdpp.core.linalg import (
    compute_cholesky_factor,
    compute_gram_matrix,
    solve_upper_triangular,
    whiten,
)
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.errors import InputError

DEFAULT_RIDGE = 0.1

_EPSILON = 1e-30
_DEVICES_WITHOUT_FLOAT64 = frozenset({'mps'})
# An upper bound of the scatter that rounding gives constant features, relative to their square.
_ROUNDING_SCATTER = {torch.float64: 1e-20, torch.float32: 1e-10}


def _get_statistics_dtype(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type in _DEVICES_WITHOUT_FLOAT64 else torch.float64


def _disable_autocast(statistic: Tensor) -> AbstractContextManager[object]:
    if statistic.dtype == torch.float64:  # Autocast never converts float64.
        return nullcontext()
    return torch.autocast(statistic.device.type, enabled=False)


def _cache_property(compute: Callable[['LDAFit'], Any]) -> Any:
    """``functools.cached_property`` without its lock, which ``torch.compile`` cannot trace."""
    name = compute.__name__

    def get_value(fit: 'LDAFit') -> Any:
        if name not in fit._cache:
            fit._cache[name] = compute(fit)
        return fit._cache[name]

    return property(get_value, doc=compute.__doc__)


class _TraceRatio(torch.autograd.Function):
    """trace(S⁻¹ RᵀR), with a backward pass of one solve in place of Cholesky's derivative.

    ``scatter`` is S, which only receives the gradient; ``factor`` is its Cholesky factor.
    """

    @staticmethod
    def forward(ctx: FunctionCtx, rows: Tensor, scatter: Tensor, factor: Tensor) -> Tensor:
        whitened = whiten(factor, rows.T)
        ctx.save_for_backward(factor, whitened)
        return whitened.square().sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: FunctionCtx, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        factor, whitened = ctx.saved_tensors  # type: ignore[attr-defined]
        solved = solve_upper_triangular(factor, whitened)
        scaled = solved.T * grad
        return 2 * scaled, -solved @ scaled, None


@dataclass(frozen=True)
class LDAFit:
    """The LDA of one set of statistics; each quantity is computed on first use.

    Attributes:
        counts: Decayed number of samples of each class, ``[C]``.
        means: Class means, ``[C, M]``.
        within: Within-class scatter S_w of Eq. 4, ``[M, M]``.
        ridge: Fraction of the mean total scatter added to the diagonal of S_w.
        stored_factor: The Cholesky factor of the regularized S_w, if it is already known.
    """

    counts: Tensor
    means: Tensor
    within: Tensor
    ridge: float
    stored_factor: Tensor | None = None
    _cache: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @_cache_property
    def grand_mean(self) -> Tensor:
        """The mean of all samples, ``[M]``."""
        with _disable_autocast(self.means):
            return self.counts @ self.means / self.counts.sum().clamp_min(_EPSILON)

    @_cache_property
    def _between_rows(self) -> Tensor:
        return (self.means - self.grand_mean) * self.counts.sqrt()[:, None]

    @_cache_property
    def between(self) -> Tensor:
        """Between-class scatter S_b of Eq. 4, ``[M, M]``."""
        with _disable_autocast(self.means):
            return compute_gram_matrix(self._between_rows.T)

    @_cache_property
    def _regularized_within(self) -> Tensor:
        # The ridge is relative to the total scatter, so the fit is scale-invariant and S_w = 0 (one
        # point per class) is invertible. ``rounding`` bounds the error for constant features.
        feature_count = len(self.within)
        total = self.within.diagonal().sum() + self._between_rows.square().sum()
        mean_square = self.grand_mean.detach().square().mean()
        rounding = _ROUNDING_SCATTER[total.dtype] * self.counts.sum() * mean_square + _EPSILON
        identity = torch.eye(feature_count, dtype=total.dtype, device=total.device)
        return self.within.addcmul(identity, rounding.add(total, alpha=self.ridge / feature_count))

    @_cache_property
    def _within_factor(self) -> Tensor:
        if self.stored_factor is not None:
            return self.stored_factor
        return compute_cholesky_factor(self._regularized_within)

    @_cache_property
    def _eigenvalue_sum(self) -> Tensor:
        factor = self._within_factor.detach()
        return _TraceRatio.apply(self._between_rows, self._regularized_within, factor)

    @_cache_property
    def rank(self) -> Tensor:
        """The number of non-trivial eigenvalues: the number of observed classes minus 1."""
        return ((self.counts > 0).sum() - 1).clamp(1, len(self.within))

    def eigenvalues(self) -> Tensor:
        """Return λ of Eq. 5 in descending order, ``[min(C - 1, M)]``; 0 for an absent class."""
        whitened = whiten(self._within_factor, self._between_rows.T)
        return torch.linalg.svdvals(whitened).square()[: len(self.counts) - 1]

    def mean_eigenvalue(self) -> Tensor:
        """Return the mean non-trivial λ (Eq. 5), computed as a trace without eigenvectors."""
        return self._eigenvalue_sum / self.rank

    def mean_explained(self) -> Tensor:
        """Return the mean of λ / (1 + λ), which bounds the contribution of each direction."""
        if len(self.counts) == 2:  # There is one λ, so the total scatter needs no factorization.
            return self._eigenvalue_sum / (1 + self._eigenvalue_sum)
        total = self._regularized_within + self.between
        factor = compute_cholesky_factor(total.detach())
        return _TraceRatio.apply(self._between_rows, total, factor) / self.rank

    @_cache_property
    def hyperplanes(self) -> tuple[Tensor, Tensor]:
        """Normals ``[C, M]`` and offsets ``[C]`` of Eq. 7; an absent class has offset -inf.

        With every non-trivial eigenvector in W, W Wᵀ acts on the centered means as
        the inverse within-class covariance, so W itself is never formed.
        """
        centered = self.means - self.grand_mean
        factor = self._within_factor
        normals = solve_upper_triangular(factor, whiten(factor, centered.T)).T * self.counts.sum()
        offsets = -(normals * (self.grand_mean + centered / 2)).sum(1)
        return normals, offsets.masked_fill(self.counts == 0, -torch.inf)

    def scores(self, features: Tensor) -> Tensor:
        """Return H of Eq. 7, ``[B, C]``, for ``features`` ``[B, M]``. Higher means closer."""
        normals, offsets = self.hyperplanes
        with _disable_autocast(normals):
            return torch.addmm(offsets, features.to(normals.dtype), normals.T)


class IncrementalLDA(nn.Module):
    """Exponentially decayed class means and scatter matrices over all previous batches.

    The statistics are buffers, so they are saved in ``state_dict``. They follow the module to
    another device, but ``float()`` and ``half()`` do not reduce their precision.

    Args:
        num_features: M, the width of the features.
        num_classes: C, the number of classes.
        eta: η in (0, 1]. Each update multiplies the weight of earlier samples by it.
        ridge: Fraction of the mean total scatter added to the diagonal of S_w. A GAN needs a
            large one, because the statistics lag behind its network; 0 gives the classical LDA.

    Raises:
        InputError: If an argument is out of range.
    """

    traits = NetworkTraits(is_run_state=True)
    counts: Tensor
    means: Tensor
    within: Tensor
    _within_factor: Tensor

    def __init__(
        self,
        num_features: int,
        num_classes: int = 2,
        eta: float = 0.9,
        ridge: float = DEFAULT_RIDGE,
    ) -> None:
        super().__init__()
        if not 0 < eta <= 1:
            raise InputError(f'eta must be in (0, 1], got {eta}. Try 0.9; 1 disables decay.')
        if num_classes < 2 or num_features < 1:
            raise InputError(
                'IncrementalLDA requires num_classes >= 2 and num_features >= 1, '
                f'got {num_classes} and {num_features}.'
            )
        dtype = _get_statistics_dtype(torch.get_default_device())
        self.register_buffer('counts', torch.zeros(num_classes, dtype=dtype))
        self.register_buffer('means', torch.zeros(num_classes, num_features, dtype=dtype))
        self.register_buffer('within', torch.zeros(num_features, num_features, dtype=dtype))
        # Each update stores its factor here, so that scoring needs no second factorization.
        self.register_buffer('_within_factor', torch.zeros_like(self.within), persistent=False)
        self.eta = eta
        self.ridge = ridge

    @property
    def ridge(self) -> float:
        """Fraction of the mean total scatter added to the diagonal of S_w."""
        return self._ridge

    @ridge.setter
    def ridge(self, ridge: float) -> None:
        if not ridge >= 0:
            raise InputError(f'ridge must be >= 0, got {ridge}.')
        self._ridge = ridge
        self._refresh_factor()

    def fit(self) -> LDAFit:
        """Return the fit of a copy of the stored statistics, unaffected by later updates."""
        counts, means, within = self.counts.clone(), self.means.clone(), self.within.clone()
        return LDAFit(counts, means, within, self.ridge, self._within_factor.clone())

    def preview(self, features: Tensor, labels: Tensor) -> LDAFit:
        """Return the result of ``update`` without modifying the stored statistics."""
        self.check_inputs(features, labels)
        features, labels = features.to(self.means.dtype), labels.long()
        old_counts, old_means = self.eta * self.counts, self.means
        counts = old_counts.index_add(0, labels, features.new_ones(len(labels)))
        residual_sums = torch.zeros_like(old_means).index_add(
            0, labels, features - old_means[labels]
        )
        shift = residual_sums / counts.clamp_min(_EPSILON)[:, None]
        means = old_means + shift
        # The scatter of previous samples about the new mean is their stored scatter plus a shift
        # term. The means minimize the scatter, so its gradient through them is 0.
        weighted_mean_shift = shift.detach() * old_counts.sqrt()[:, None]
        with _disable_autocast(means):
            within = self.within.addmm(weighted_mean_shift.T, weighted_mean_shift, beta=self.eta)
            within = within + compute_gram_matrix((features - means.detach()[labels]).T)
        return LDAFit(counts, means, within, self.ridge)

    def update(self, features: Tensor, labels: Tensor) -> LDAFit:
        """Add a batch to the statistics.

        Args:
            features: Tensor of shape ``[B, M]``.
            labels: Class indices in ``[0, C - 1]``, ``[B]``.

        Returns:
            The fit that includes the batch. Gradients flow to ``features`` only. If ``features``
            is not finite, neither is the fit, and the stored statistics are unchanged.

        Raises:
            InputError: If a shape is invalid, a label is not an integer, or a label on the CPU
                is out of range.
        """
        fit = self.preview(features, labels)
        statistics = (fit.counts, fit.means, fit.within, fit._within_factor)
        buffers = (self.counts, self.means, self.within, self._within_factor)
        with torch.no_grad():
            is_finite = fit.within.trace().isfinite()
            for buffer, statistic in zip(buffers, statistics, strict=True):
                buffer.copy_(torch.where(is_finite, statistic, buffer))
        return fit

    def forward(self, features: Tensor) -> Tensor:
        """Return H of Eq. 7 under the stored statistics, ``[B, C]``, for features ``[B, M]``."""
        return self.fit().scores(features)

    def predict(self, features: Tensor) -> Tensor:
        """Return the most probable class of each row under equal priors, ``[B]``."""
        return self(features).argmax(1)

    def reset(self) -> None:
        """Set all statistics to zero."""
        for buffer in self.buffers():
            buffer.zero_()
        self._refresh_factor()

    def _refresh_factor(self) -> None:
        fit = LDAFit(self.counts, self.means, self.within, self.ridge)
        self._within_factor.copy_(fit._within_factor)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        if self._within_factor.is_meta:  # With ``assign=True``, only saved buffers are replaced.
            self._within_factor = torch.empty_like(self.within)
        self._refresh_factor()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Apply ``to``, ``half`` and the like, but keep the most precise dtype of the device."""

        def convert_statistic(statistic: Tensor) -> Tensor:
            device = fn(statistic.new_empty(0, dtype=torch.float32)).device
            dtype = _get_statistics_dtype(device)
            source = statistic.float() if dtype == torch.float32 else statistic
            converted = fn(source)
            return (converted if converted.dtype == source.dtype else source.to(device)).to(dtype)

        return super()._apply(convert_statistic, recurse)

    def check_inputs(self, features: Tensor, labels: Tensor) -> None:
        """Raise ``InputError`` unless ``update`` accepts these features and labels."""
        class_count, width = self.means.shape
        if features.shape[1:] != (width,) or labels.shape != features.shape[:1]:
            raise InputError(
                f'Expected features [B, {width}] and labels [B], '
                f'got {list(features.shape)} and {list(labels.shape)}.'
            )
        if labels.is_floating_point() and (is_fractional := labels.frac() != 0).any():
            raise InputError(
                f'Labels must be integer class indices, got {labels[is_fractional][0]:g}. '
                'An LDA takes no soft or smoothed labels.'
            )
        # This would synchronize a GPU with the host, or split a compiled graph; indexing asserts.
        is_readable = labels.is_cpu and not torch.compiler.is_compiling()
        if is_readable and ((labels < 0) | (labels >= class_count)).any():
            raise InputError(
                f'Labels must be in [0, {class_count - 1}], got {int(labels.min())} to '
                f'{int(labels.max())}. Increase num_classes or renumber the labels.'
            )
