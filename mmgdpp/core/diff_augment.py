"""Differentiable augmentation (Zhao et al. 2020) with an adaptive probability (Karras et al.)."""

from collections.abc import Callable, Sequence
from typing import Literal, Self

import torch
from torch import Tensor, nn

from mmgdpp.core.distributed import average_over_ranks, get_world_size
from mmgdpp.errors import InputError


def _sample_uniform(images: Tensor, count: int) -> Tensor:
    return torch.rand(count, len(images), 1, 1, 1, device=images.device)


def _jitter_color(images: Tensor, probability: Tensor) -> Tensor:
    """Shift brightness by ±0.5, and scale saturation by 0 to 2 and contrast by 0.5 to 1.5."""
    amounts = (_sample_uniform(images, 3) - 0.5) * (_sample_uniform(images, 3) < probability)
    brightness, saturation, contrast = amounts.to(images.dtype)
    images = images.addcmul(images - images.mean(1, keepdim=True), saturation, value=2)
    return images.addcmul(images - images.mean((1, 2, 3), keepdim=True), contrast) + brightness


def _translate(images: Tensor, probability: Tensor) -> Tensor:
    """Shift by whole pixels, up to an eighth of each side, with reflection padding."""
    is_applied = _sample_uniform(images, 1)[0] < probability
    for dim, uniform in zip((2, 3), _sample_uniform(images, 2), strict=True):
        size = images.shape[dim]
        shifts = ((uniform * (2 * (size // 8) + 1)).long() - size // 8) * is_applied
        indices = _get_coordinates(images, dim) + shifts
        reflected = size - 1 - (size - 1 - indices.abs()).abs()
        images = images.gather(dim, reflected.expand_as(images))
    return images


def _cut_out(images: Tensor, probability: Tensor) -> Tensor:
    """Set a rectangle with half of each side to 0."""
    mask = _sample_uniform(images, 1)[0] < probability
    for dim, center in zip((2, 3), _sample_uniform(images, 2), strict=True):
        positions = (_get_coordinates(images, dim) + 0.5) / images.shape[dim]
        mask = mask & ((positions - center).abs() < 0.25)
    return images * ~mask


def _get_coordinates(images: Tensor, dim: int) -> Tensor:
    coordinates = torch.arange(images.shape[dim], device=images.device)
    return coordinates[:, None] if dim == 2 else coordinates


TRANSFORMS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    'color': _jitter_color,
    'translation': _translate,
    'cutout': _cut_out,
}


def compute_separation(real_outputs: Tensor, fake_outputs: Tensor) -> Tensor:
    """Measure how well a discriminator separates real from generated samples.

    This is ADA's r_t = E[sign D(real)], with the threshold halfway between the two mean outputs.
    It therefore applies to Wasserstein critics and to feature vectors as well as to logits.

    Args:
        real_outputs: The outputs for real samples, ``[B, …]``.
        fake_outputs: The outputs for generated samples, ``[B', …]``.

    Returns:
        A scalar in [-1, 1]: about 0 for equal distributions, and 1 if each real output is nearer
        to the mean of the other real outputs than to the mean generated output.
    """
    real, fake = (x.detach().float().reshape(len(x), -1) for x in (real_outputs, fake_outputs))
    leave_one_out = len(real) / max(len(real) - 1, 1)
    to_real = (real - real.mean(0)).norm(dim=1) * leave_one_out
    return ((real - fake.mean(0)).norm(dim=1) - to_real).sign().mean()


class DiffAugment(nn.Module):
    """Augment every input of a discriminator, real or generated, in both networks' updates.

    Each transform is applied to each image independently with ``probability``. In evaluation
    mode the module is the identity. No method synchronizes with the host.

    Args:
        probability: A number in [0, 1], or ``'auto'`` to start at 0 and adapt in ``update``.
        transforms: Names from ``'color'``, ``'translation'`` and ``'cutout'``.
        target: The value of ``compute_separation`` above which the probability increases.
        ramp_images: The number of real images over which the probability can go from 0 to 1.

    Attributes:
        probability: The current probability, a scalar buffer.

    Raises:
        InputError: If an option is out of range or a transform is unknown.

    Example:
        >>> augment = DiffAugment()
        >>> real_logits, fake_logits = discriminator(augment(real)), discriminator(augment(fake))
        >>> augment.update(real_logits, fake_logits)
    """

    probability: Tensor

    def __init__(
        self,
        probability: float | Literal['auto'] = 'auto',
        transforms: Sequence[str] = ('color', 'translation', 'cutout'),
        target: float = 0.6,
        ramp_images: float = 500_000,
    ) -> None:
        super().__init__()
        self.is_adaptive = probability == 'auto'
        initial = 0 if self.is_adaptive else probability
        for name, value in (('probability', initial), ('target', target)):
            if not (isinstance(value, int | float) and 0 <= value <= 1):
                raise InputError(f'DiffAugment: `{name}` must be in [0, 1], got {value!r}.')
        if not (isinstance(ramp_images, int | float) and ramp_images > 0):
            raise InputError(f'DiffAugment: `ramp_images` must be > 0, got {ramp_images!r}.')
        self.transforms = [transforms] if isinstance(transforms, str) else list(transforms)
        if not self.transforms or not set(self.transforms) <= set(TRANSFORMS):
            raise InputError(
                f'DiffAugment: `transforms` must be a list of names from {list(TRANSFORMS)}, '
                f'got {transforms!r}.'
            )
        self.target, self.ramp_images = target, ramp_images
        self.register_buffer('probability', torch.tensor(float(initial)))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Keep the probability in float32 under a cast: its steps vanish in half precision."""
        self.probability = self.probability.to(fn(self.probability).device)
        return self

    def forward(self, images: Tensor) -> Tensor:
        """Augment ``images`` ``[B, C, H, W]`` in [-1, 1], keeping their dtype and memory format.

        Raises:
            InputError: If ``images`` is not 4-D.
        """
        if images.ndim != 4:
            raise InputError(f'DiffAugment requires images [B, C, H, W], got {list(images.shape)}.')
        if not self.training:
            return images
        augmented = images
        for name in self.transforms:
            augmented = TRANSFORMS[name](augmented, self.probability)
        return torch.empty_like(images).copy_(augmented)

    @torch.no_grad()
    def update(self, real_outputs: Tensor, fake_outputs: Tensor) -> Tensor:
        """Adapt the probability after a discriminator update, using the batches of all ranks.

        A fixed probability is unchanged, and so is an adaptive one in evaluation mode or if an
        output is not finite.

        Args:
            real_outputs: The discriminator's outputs for the augmented real batch, ``[B, …]``.
            fake_outputs: Its outputs for the augmented generated batch.

        Returns:
            The result of ``compute_separation``, averaged over ranks.
        """
        is_finite = real_outputs.isfinite().all() & fake_outputs.isfinite().all()
        separation = compute_separation(real_outputs, fake_outputs).where(is_finite, torch.nan)
        separation = average_over_ranks(separation)
        if self.is_adaptive and self.training:
            # Proportional, so that the equilibrium is the same for any batch size.
            error = (separation - self.target).nan_to_num(0) / max(1 - self.target, 0.01)
            step_size = len(real_outputs) * get_world_size() / self.ramp_images
            self.probability.add_(error, alpha=step_size).clamp_(0, 1)
        return separation
