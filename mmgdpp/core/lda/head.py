"""The discriminator head of LD-GAN."""

import torch
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveInt
from mmgdpp.core.distributed import gather_batch, get_world_size
from mmgdpp.core.lda.incremental_lda import DEFAULT_RIDGE, IncrementalLDA, LDAFit
from mmgdpp.core.linalg import flatten_features


class LDAHead(nn.Module):
    """A linear projection and an LDA of its output, replacing a discriminator's last layer.

    Args:
        in_features: Number of input values per sample, after flattening.
        num_features: M, the width of the projection.
        num_classes: 2 for real and generated, or C_r + C_g.
        eta: The decay η, in (0, 1].
        ridge: Fraction of the mean total scatter added to the diagonal of S_w.
    """

    def __init__(
        self,
        in_features: int,
        num_features: PositiveInt = 64,
        num_classes: int = 2,
        eta: float = 0.9,
        ridge: float = DEFAULT_RIDGE,
    ) -> None:
        super().__init__()
        self.lda = IncrementalLDA(num_features, num_classes, eta, ridge)
        self.projection = nn.Linear(in_features, num_features, bias=False)
        self.features = nn.Identity()  # GDPP can hook this layer to read the projection.

    def forward(self, hidden: Tensor) -> Tensor:
        """Project ``hidden`` of shape ``[B, ...]`` to the features u, ``[B, num_features]``."""
        return self.features(self.projection(flatten_features(hidden)))

    def update(self, features: Tensor, labels: Tensor) -> LDAFit:
        """Add the features of all ranks to the LDA statistics.

        In evaluation mode, as for BatchNorm, the statistics stay unchanged and no rank is awaited.

        Args:
            features: Output of ``forward`` on this rank, ``[B, num_features]``.
            labels: Class indices, ``[B]``.

        Returns:
            The updated fit. Its gradients flow to this rank's ``features``.
        """
        update = self.lda.update if self.training else self.lda.preview
        return update(*self.gather_labeled_batch(features, labels))

    def gather_labeled_batch(self, features: Tensor, *labels: Tensor) -> tuple[Tensor, ...]:
        """In training mode, concatenate all ranks' ``features`` and ``labels`` in one collective.

        Args:
            features: Tensor of shape ``[B, M]``.
            labels: Tensors of shape ``[B]``.

        Returns:
            The features in at least float32, then each tensor of labels in its original dtype.
        """
        features = features.to(torch.promote_types(features.dtype, torch.float32))
        if get_world_size() == 1 or not self.training:
            return features, *labels
        rows = gather_batch(torch.cat([features, torch.stack(labels, 1).to(features.dtype)], 1))
        columns = zip(rows.detach()[:, -len(labels) :].T, labels, strict=True)
        return rows[:, : -len(labels)], *(column.to(part.dtype) for column, part in columns)
