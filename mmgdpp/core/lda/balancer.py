"""The order of discriminator and generator updates in LD-GAN's Algorithm 1."""

from collections.abc import Mapping

from torch import Tensor

from mmgdpp.core.lda.update_schemes import (
    FixedScheme,
    LogScheme,
    UpdateScheme,
    compute_update_counts,
)
from mmgdpp.errors import InputError


class DynamicBalancer:
    """Follow every I_d discriminator updates with I_g generator updates, both derived from λ.

    Like a learning-rate scheduler, it is not a module and has its own ``state_dict``.

    Args:
        scheme: A callable from λ to ``(I_d, I_g)``. The default is the paper's ``LogScheme``.
        max_steps: Upper bound of each count.

    Attributes:
        discriminator_steps: I_d of the current round.
        generator_steps: I_g of the latest round.

    Raises:
        InputError: If ``max_steps`` is less than 1.
    """

    def __init__(self, scheme: UpdateScheme | None = None, max_steps: int = 5) -> None:
        if max_steps < 1:
            raise InputError(f'`max_steps` must be >= 1, got {max_steps}.')
        self.scheme = LogScheme() if scheme is None else scheme
        self.max_steps = max_steps
        self.discriminator_steps = self.generator_steps = 1
        if isinstance(scheme, FixedScheme):
            self._set_counts(0)
        self._completed_steps = 0

    def step(self, eigenvalue: Tensor | float) -> int:
        """Count one discriminator update.

        Args:
            eigenvalue: That update's λ. It is read from the device only at the end of a round,
                and never under ``FixedScheme``.

        Returns:
            The number of generator updates to run now: I_g at the end of a round, otherwise 0.
        """
        self._completed_steps += 1
        if self._completed_steps < self.discriminator_steps:
            return 0
        self._set_counts(0 if isinstance(self.scheme, FixedScheme) else float(eigenvalue))
        self._completed_steps = 0
        return self.generator_steps

    def state_dict(self) -> dict[str, int]:
        """Return I_d, I_g and the number of discriminator updates in the current round."""
        return {
            'discriminator_steps': self.discriminator_steps,
            'generator_steps': self.generator_steps,
            'completed_steps': self._completed_steps,
        }

    def load_state_dict(self, state_dict: Mapping[str, int]) -> None:
        """Restore the result of ``state_dict``."""
        self.discriminator_steps = state_dict['discriminator_steps']
        self.generator_steps = state_dict['generator_steps']
        self._completed_steps = state_dict['completed_steps']

    def _set_counts(self, eigenvalue: float) -> None:
        counts = compute_update_counts(self.scheme, eigenvalue, self.max_steps)
        self.discriminator_steps, self.generator_steps = counts
