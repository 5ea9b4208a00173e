"""LD-GAN's two losses, for any training loop."""

from collections.abc import Mapping
from typing import Literal, TypeVar

import torch
from torch import Tensor

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.core.lda.objectives import DISCRIMINATOR_OBJECTIVES, GENERATOR_OBJECTIVES
from mmgdpp.errors import InputError

_Objective = TypeVar('_Objective')


class LDGANLoss:
    """The losses of a discriminator that ends in an ``LDAHead``, over the batches of all ranks.

    Labels index the classes of the head's LDA. With two classes they can be omitted: class 0 is
    real and class 1 is generated. A conditional GAN has one class for each real class and one for
    each generated class.

    Args:
        head: The discriminator's last layer, which holds all state.
        generator_objective: ``'hyperplanes'`` (Eq. 6 and 8), ``'means'`` or ``'eigenvalue'``.
        discriminator_objective: ``'explained'``, the mean of λ / (1 + λ), or ``'eigenvalue'``,
            the mean of λ as in Eq. 5.

    Raises:
        InputError: If an objective is unknown.
    """

    def __init__(
        self,
        head: LDAHead,
        generator_objective: Literal['hyperplanes', 'means', 'eigenvalue'] = 'hyperplanes',
        discriminator_objective: Literal['explained', 'eigenvalue'] = 'explained',
    ) -> None:
        self.head = head
        self._generator_objective = _get_objective(
            'generator_objective', generator_objective, GENERATOR_OBJECTIVES
        )
        self._discriminator_objective = _get_objective(
            'discriminator_objective', discriminator_objective, DISCRIMINATOR_OBJECTIVES
        )

    def compute_discriminator_loss(
        self,
        real_features: Tensor,
        fake_features: Tensor,
        real_labels: Tensor | None = None,
        fake_labels: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Add both batches to the LDA statistics, and compute the negated class separation.

        If the head is in evaluation mode, the stored statistics are unchanged.

        Args:
            real_features: The head's output for real samples, ``[B, M]``.
            fake_features: The head's output for generated samples, ``[B, M]``.
            real_labels: The class of each real sample, ``[B]``.
            fake_labels: The class of each generated sample, ``[B]``.

        Returns:
            The scalar loss, and the mean eigenvalue λ without a gradient.

        Raises:
            InputError: If a shape or label is invalid, or a required label is omitted.
        """
        real_labels = self._resolve_labels(real_labels, 'real_labels', real_features, 0)
        fake_labels = self._resolve_labels(fake_labels, 'fake_labels', fake_features, 1)
        fit = self.head.update(
            torch.cat([real_features, fake_features]), torch.cat([real_labels, fake_labels])
        )
        return -self._discriminator_objective(fit).float(), fit.mean_eigenvalue().detach()

    def compute_generator_loss(
        self,
        fake_features: Tensor,
        fake_labels: Tensor | None = None,
        target_labels: Tensor | None = None,
    ) -> Tensor:
        """Compute the generator's scalar loss. The LDA statistics are unchanged.

        A sample whose target class has no statistics yet contributes 0.

        Args:
            fake_features: The head's output for generated samples, ``[B, M]``.
            fake_labels: The class of each generated sample, ``[B]``.
            target_labels: The real class that each sample should match, ``[B]``.

        Raises:
            InputError: If a label is not an integer, or a required label is omitted.
        """
        fake_labels = self._resolve_labels(fake_labels, 'fake_labels', fake_features, 1)
        target_labels = self._resolve_labels(target_labels, 'target_labels', fake_features, 0)
        batch = self.head.gather_labeled_batch(fake_features, fake_labels, target_labels)
        return self._generator_objective(self.head.lda, *batch).float()

    def _resolve_labels(
        self, labels: Tensor | None, name: str, features: Tensor, default_label: int
    ) -> Tensor:
        if labels is not None:
            if labels.is_floating_point():  # The conversion would truncate a fractional label.
                self.head.lda.check_inputs(features, labels)
            return labels.long()
        if (class_count := len(self.head.lda.counts)) > 2:
            raise InputError(f'The head has {class_count} classes, so `{name}` is required.')
        return torch.full((len(features),), default_label, device=features.device)


def _get_objective(option: str, name: str, objectives: Mapping[str, _Objective]) -> _Objective:
    if name not in objectives:
        raise InputError(f'`{option}` must be one of {list(objectives)}, got {name!r}.')
    return objectives[name]
