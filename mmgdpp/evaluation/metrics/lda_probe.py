"""The deep-LDA probe of the LD-GAN paper's Fig. 4b."""

from typing import Any, ClassVar

import torch
from mmagic.registry import METRICS
from mmengine.device import get_device
from torch import Tensor

from mmgdpp.core.lda.incremental_lda import IncrementalLDA
from mmgdpp.datasets.base import fetch_batch
from mmgdpp.errors import InputError
from mmgdpp.evaluation.classifier import FEATURE_WIDTH, SmallConvNet, fit_network
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.conditioning import get_class_count
from mmgdpp.models.sampling import Sampler


@METRICS.register_module()
class LDAProbe(SampleMetric):
    """Measures how separable a conditional model's classes are from the real ones.

    One network is trained to separate the C real classes, and another the 2C real and generated
    classes. ``real`` and ``mixed`` are the sums of their LDA eigenvalues on held-out samples,
    divided by C - 1; they agree if generated classes match real ones. ``extra`` is the additional
    variance that the second network explains, per generated class: near 0 if generated and real
    samples are indistinguishable, and near 1 if they are perfectly separable.

    Args:
        fake_nums: The maximum number of real samples, and of generated ones.
        steps: The number of training steps of each network.
        **kwargs: As for ``SampleMetric``.
    """

    default_prefix = 'probe'
    higher_is_better: ClassVar = {'extra': False}

    def __init__(self, fake_nums: int = 10000, steps: int = 300, **kwargs: Any) -> None:
        super().__init__(fake_nums, **kwargs)
        self.steps = steps

    def setup(self) -> None:
        if not get_class_count(self.model):
            raise InputError('LDAProbe needs a conditional model. Remove it from the metrics.')
        if fetch_batch(self.dataset, self.select_real_indices(1)).labels is None:
            raise InputError('LDAProbe needs a labeled dataset. Remove it from the metrics.')

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        real = fetch_batch(self.dataset, self.select_real_indices(self.fake_nums))
        assert real.labels is not None
        fakes = list(sampler.iter_chunks(len(real.samples)))
        fake_labels = torch.cat([batch.labels for batch in fakes if batch.labels is not None])
        class_count = len(real.labels.unique())
        real_eigenvalues = self._fit_eigenvalues(real.samples, real.labels)
        mixed_eigenvalues = self._fit_eigenvalues(
            torch.cat([real.samples, *(batch.samples for batch in fakes)]),
            torch.cat([real.labels, fake_labels + real.labels.max() + 1]),
        )
        real_explained, mixed_explained = (
            (x / (1 + x)).sum() for x in (real_eigenvalues, mixed_eigenvalues)
        )
        return {
            'real': float(real_eigenvalues.sum()) / max(1, class_count - 1),
            'mixed': float(mixed_eigenvalues.sum()) / max(1, class_count - 1),
            'extra': float(mixed_explained - real_explained) / class_count,
        }

    def _fit_eigenvalues(self, images: Tensor, labels: Tensor) -> Tensor:
        """Train a network on two thirds of the images; return the LDA eigenvalues of the rest."""
        device = 'cpu' if get_device() == 'mps' else get_device()  # The LDA needs float64.
        class_count, labels = max(2, int(labels.max()) + 1), labels.to(device)
        network = SmallConvNet(images.shape[1], FEATURE_WIDTH).to(device)
        held_out, training = torch.randperm(len(images)).tensor_split([len(images) // 3])
        lda = IncrementalLDA(FEATURE_WIDTH, class_count, eta=0.9, ridge=0.1).to(device)

        def compute_loss(indices: Tensor) -> Tensor:
            batch = training[indices]
            return -lda.update(network(images[batch]), labels[batch]).mean_explained()

        fit_network(network, compute_loss, len(training), self.steps)
        lda.reset()
        features = torch.cat([network(images[batch]) for batch in held_out.split(1024)])
        return lda.update(features, labels[held_out]).eigenvalues()
