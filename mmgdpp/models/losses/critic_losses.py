"""Adversarial losses of critics' outputs ``[B, critics, positions, M]`` and labels ``[B]``."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.lda.head import LDAHead
from mmgdpp.core.lda.loss import LDGANLoss


class HingeLoss:
    """The hinge loss of scores (M = 1), which already depend on the labels."""

    def compute_discriminator_loss(self, real: Tensor, fake: Tensor, *labels: Tensor) -> Tensor:
        """Return the critics' scalar loss."""
        return (F.relu(1 - real) + F.relu(1 + fake)).mean()

    def compute_generator_loss(self, fake: Tensor, labels: Tensor) -> Tensor:
        """Return the generator's scalar loss."""
        return -fake.mean()


class LDACriticLoss:
    """LD-GAN's losses, averaged over the critics. Each position is one sample of a critic's LDA.

    Args:
        heads: Each critic's last layer. Its first half of classes is real, the rest generated.
    """

    def __init__(self, heads: Sequence[LDAHead]) -> None:
        self._losses = [LDGANLoss(head) for head in heads]
        self._real_class_count = len(heads[0].lda.counts) // 2

    def compute_discriminator_loss(
        self, real: Tensor, fake: Tensor, real_labels: Tensor, fake_labels: Tensor
    ) -> Tensor:
        """Add both batches to each LDA, and return the negated class separation."""
        labels = _repeat(real_labels, real), _repeat(fake_labels + self._real_class_count, fake)
        parts = zip(self._losses, _split_critics(real), _split_critics(fake), strict=True)
        losses = [
            loss.compute_discriminator_loss(real_rows, fake_rows, *labels)[0]
            for loss, real_rows, fake_rows in parts
        ]
        return torch.stack(losses).mean()

    def compute_generator_loss(self, fake: Tensor, labels: Tensor) -> Tensor:
        """Return the loss that moves each position to its real class's side of the hyperplanes."""
        targets = _repeat(labels, fake)
        losses = [
            loss.compute_generator_loss(rows, targets + self._real_class_count, targets)
            for loss, rows in zip(self._losses, _split_critics(fake), strict=True)
        ]
        return torch.stack(losses).mean()


def _split_critics(outputs: Tensor) -> Tensor:
    return outputs.transpose(0, 1).flatten(1, 2)


def _repeat(labels: Tensor, outputs: Tensor) -> Tensor:
    return labels[:, None].expand(-1, outputs.shape[2]).flatten()
