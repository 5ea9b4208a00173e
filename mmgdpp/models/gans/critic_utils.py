"""Weight clipping and feature statistics shared by LD-GAN and WGAN."""

import torch
from torch import Tensor, nn

from mmgdpp.errors import InputError


def check_clip_limit(limit: float | None) -> float | None:
    """Return ``limit``, or raise ``InputError`` if clipping to it would erase the weights."""
    if limit is not None and not limit > 0:
        raise InputError(f'model.clip must be > 0, or None for no clipping, got {limit}.')
    return limit


@torch.no_grad()
def clip_weights(discriminator: nn.Module, limit: float | None) -> None:
    """Clamp every parameter to ``[-limit, limit]``, unless ``limit`` is None."""
    if limit is not None:
        parameters: list[Tensor] = list(discriminator.parameters())
        torch._foreach_clamp_min_(parameters, -limit)
        torch._foreach_clamp_max_(parameters, limit)


@torch.no_grad()
def compute_feature_moments(real: Tensor, fake: Tensor) -> dict[str, Tensor]:
    """Compute the statistics of LD-GAN's Fig. 2.

    Args:
        real: Features of real samples, ``[B, M]``.
        fake: Features of generated samples, ``[B, M]``.

    Returns:
        The mean and variance of each batch, averaged over the features.
    """
    variances, means = torch.var_mean(torch.stack([real, fake]).float(), 1)
    names = ('real_mean', 'fake_mean', 'real_variance', 'fake_variance')
    return dict(zip(names, torch.cat([means, variances]).mean(1), strict=True))
