"""Update schemes: F of LD-GAN's Algorithm 1.

A scheme is any callable from the mean eigenvalue λ to ``(I_d, I_g)``, the numbers of
discriminator and generator updates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from mmgdpp.errors import InputError

UpdateScheme = Callable[[float], tuple[float, float]]


@dataclass(frozen=True)
class LogScheme:
    """The paper's scheme (section 4.1): I_d = ln(1/λ) and I_g = ln λ."""

    def __call__(self, eigenvalue: float) -> tuple[float, float]:
        log_eigenvalue = math.log(eigenvalue) if eigenvalue > 0 else -math.inf
        return -log_eigenvalue, log_eigenvalue


@dataclass(frozen=True)
class FixedScheme:
    """A scheme with constant I_d and I_g, independent of λ."""

    discriminator_steps: int = 1
    generator_steps: int = 1

    def __post_init__(self) -> None:
        if min(self.discriminator_steps, self.generator_steps) < 1:
            raise InputError(f'discriminator_steps and generator_steps must be >= 1, got {self}.')

    def __call__(self, eigenvalue: float) -> tuple[float, float]:
        return self.discriminator_steps, self.generator_steps


def compute_update_counts(
    scheme: UpdateScheme, eigenvalue: float, max_steps: int
) -> tuple[int, int]:
    """Evaluate an update scheme.

    Args:
        scheme: A callable from λ to ``(I_d, I_g)``.
        eigenvalue: The mean eigenvalue λ.
        max_steps: Upper bound of each count.

    Returns:
        ``(I_d, I_g)``, rounded and clamped to ``[1, max_steps]``; ``(1, 1)`` if λ is not finite.
    """
    if not math.isfinite(eigenvalue):
        return 1, 1
    disc_steps, gen_steps = (round(min(max(count, 1), max_steps)) for count in scheme(eigenvalue))
    return disc_steps, gen_steps
