"""LD-GAN's generator and discriminator objectives (Sun, Ozay and Okatani 2017, section 3).

Every generator objective returns a scalar loss and takes:

- ``lda``: the discriminator's LDA;
- ``features``: features u of the generated samples, ``[B, M]``;
- ``fake_labels``: the generated class of each sample, ``[B]``;
- ``target_labels``: the real class that each sample should match, ``[B]``.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgdpp.core.lda.incremental_lda import IncrementalLDA, LDAFit

GeneratorObjective = Callable[[IncrementalLDA, Tensor, Tensor, Tensor], Tensor]


def compute_hyperplane_loss(
    lda: IncrementalLDA, features: Tensor, fake_labels: Tensor, target_labels: Tensor
) -> Tensor:
    """Compute Eq. 6 and 8, which move each sample to its target's side of the hyperplane.

    H is a score, not a distance, so the published sign is reversed. With more than two
    classes the published sum is unbounded below; cross-entropy over the scores replaces it.
    """
    scores = lda(features)
    scores = scores.clamp_min(torch.finfo(scores.dtype).min)  # A class without samples has -inf.
    if scores.shape[1] == 2:
        fake_scores = scores.gather(1, fake_labels[:, None])
        return (fake_scores - scores.gather(1, target_labels[:, None])).mean()
    losses = F.cross_entropy(scores, target_labels, reduction='none')
    return _average_observed_targets(losses, lda, target_labels)


def compute_mean_distance_loss(
    lda: IncrementalLDA, features: Tensor, fake_labels: Tensor, target_labels: Tensor
) -> Tensor:
    """Compute the squared distance from each generated class's batch mean to its target mean."""
    sums = features.new_zeros(lda.means.shape).index_add(0, fake_labels, features)
    ones = features.new_ones(len(features))
    counts = features.new_zeros(len(sums)).index_add(0, fake_labels, ones)
    differences = sums[fake_labels] / counts[fake_labels, None] - lda.means[target_labels]
    return _average_observed_targets(differences.square().sum(1), lda, target_labels)


def compute_eigenvalue_loss(
    lda: IncrementalLDA, features: Tensor, fake_labels: Tensor, target_labels: Tensor
) -> Tensor:
    """Compute the mean λ with this batch included, which the discriminator maximizes."""
    return lda.preview(features, fake_labels).mean_eigenvalue()


def _average_observed_targets(losses: Tensor, lda: IncrementalLDA, target_labels: Tensor) -> Tensor:
    """Average ``losses``, using 0 where the target class has no real sample yet."""
    return losses.where(lda.counts[target_labels] > 0, 0).mean()


GENERATOR_OBJECTIVES: dict[str, GeneratorObjective] = {
    'hyperplanes': compute_hyperplane_loss,
    'means': compute_mean_distance_loss,
    'eigenvalue': compute_eigenvalue_loss,
}

# The discriminator maximizes one of these. With two classes their gradients are parallel.
DISCRIMINATOR_OBJECTIVES: dict[str, Callable[[LDAFit], Tensor]] = {
    'explained': LDAFit.mean_explained,
    'eigenvalue': LDAFit.mean_eigenvalue,
}
