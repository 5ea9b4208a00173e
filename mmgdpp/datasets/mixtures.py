"""The Gaussian mixtures of the GDPP paper's Table 1."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from mmgdpp.errors import InputError


@dataclass(frozen=True)
class Mixture:
    """A mixture of Gaussians with a common standard deviation.

    Attributes:
        means: The means of the modes, ``[K, D]``.
        sigma: The standard deviation along each row of ``basis``.
        basis: Orthonormal rows ``[d, D]`` that span the subspace in which samples vary.
    """

    means: Tensor
    sigma: float
    basis: Tensor

    def get_probabilities(self, rarest: float = 1.0) -> Tensor:
        """Return mode probabilities ``[K]`` that decay geometrically by a factor of ``rarest``."""
        weights = torch.logspace(0, math.log10(rarest), len(self.means))
        return weights / weights.sum()

    def sample(self, modes: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Draw one point for each mode index in ``modes`` ``[N]``; returns ``[N, D]``."""
        noise = torch.randn(len(modes), len(self.basis), generator=generator)
        return torch.addmm(self.means[modes], noise, self.basis, alpha=self.sigma)


def build_mixture(name: str) -> Mixture:
    """Build the mixture called ``name``: ``'ring'``, ``'grid'`` or ``'1200d'``."""
    if name == 'ring':
        angles = torch.arange(8) * math.pi / 4
        return Mixture(torch.stack([angles.cos(), angles.sin()], 1), 0.01, torch.eye(2))
    if name == 'grid':
        axis = torch.arange(-4.0, 5.0, 2.0)
        return Mixture(torch.cartesian_prod(axis, axis), 0.05, torch.eye(2))
    if name == '1200d':
        # The paper does not give the parameters, so they are drawn from a fixed seed.
        generator = torch.Generator().manual_seed(1200)
        basis = torch.linalg.qr(torch.randn(1200, 700, generator=generator).double()).Q.T.float()
        return Mixture(torch.randn(10, 700, generator=generator) @ basis, 0.1, basis)
    raise InputError(f"Unknown mixture name {name!r}. Choose 'ring', 'grid' or '1200d'.")
