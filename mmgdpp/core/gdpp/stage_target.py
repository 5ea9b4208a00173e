"""The real second moment of one stage, and its divergence from a generated one."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.gdpp.logdet import compare_moments, compute_moment_gradient
from mmgdpp.core.linalg import compute_gram_matrix

_STD_OFFSET = 0.1  # The fraction of a stage's mean standard deviation added to each feature's.


class StageTarget:
    """Standardizes a stage's rows by the real data's statistics, and compares their moment.

    Args:
        real_moment: E[x xᵀ] of the real rows extended by 1, ``[D + 1, D + 1]``.
        epsilon: The ridge of both standardized moments.
        device: The device of the generated rows.

    Attributes:
        moment: The standardized real moment.
    """

    def __init__(self, real_moment: Tensor, epsilon: float, device: torch.device) -> None:
        mean = real_moment[-1, :-1]
        covariance = real_moment[:-1, :-1] - mean.outer(mean)
        std = covariance.diagonal().clamp_min(0).sqrt()
        # The last term bounds the scale where a dataset of identical images has no variance.
        scale = 1 / (std + _STD_OFFSET * std.mean() + 1e-3 * mean.abs().mean() + 1e-12)
        moment = torch.block_diag(covariance * scale.outer(scale), real_moment[-1:, -1:])
        self._mean, self._scale, self.moment = (x.float().to(device) for x in (mean, scale, moment))
        self._epsilon = epsilon

    def compute_moment(self, rows: Tensor) -> Tensor:
        """Compute the standardized moment of ``rows`` ``[N, D]``, flattened."""
        extended = F.pad((rows - self._mean) * self._scale, (0, 1), value=1)
        return compute_gram_matrix(extended.T).flatten() / len(rows)

    def compare(self, moment: Tensor) -> tuple[Tensor, Tensor]:
        """Return the divergence of a flattened ``moment``, and its gradient with respect to it."""
        moment = moment.view_as(self.moment)
        # Far from the data, the moment's float32 rounding error would exceed the ridge.
        excess_trace = (moment.diagonal() - self.moment.diagonal()).sum().clamp_min(0)
        moment.diagonal().add_(excess_trace, alpha=1e-6)
        divergence, *factors = compare_moments(moment, self.moment, 1 / self._epsilon)
        return divergence, compute_moment_gradient(*factors).flatten() / (2 * self._epsilon)
