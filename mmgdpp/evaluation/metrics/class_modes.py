"""Mode coverage of labeled images, measured with a classifier."""

from typing import Any, ClassVar

import torch
from mmagic.registry import METRICS
from torch import Tensor

from mmgdpp.datasets.base import Batch, get_labels
from mmgdpp.evaluation.class_measures import warn_if_labels_are_ignored, warn_weak_classifier
from mmgdpp.evaluation.classifier import load_dataset_classifier
from mmgdpp.evaluation.functional import compute_class_kl
from mmgdpp.evaluation.functional.probe import compute_recalls
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.sampling import Sampler


@METRICS.register_module()
class ClassModes(SampleMetric):
    """Labels generated images with a classifier trained on the real ones.

    Reports the number of ``modes``, the ``kl`` divergence from the real class proportions, the
    ``confident`` fraction (top probability above 0.9), the held-out ``classifier_accuracy`` and,
    for a conditional model, the fraction classified as the requested class (``label_accuracy``).
    On ``StackedMNIST``, each channel is classified and the three digits form the mode.

    Accuracies are balanced over the classes. If the classifier is too weak to trust, only
    ``classifier_accuracy`` is reported.

    Args:
        fake_nums: The number of generated samples.
        **kwargs: As for ``SampleMetric``.
    """

    default_prefix = 'classes'
    higher_is_better: ClassVar = {
        'modes': True,
        'kl': False,
        'confident': True,
        'label_accuracy': True,
    }

    def __init__(self, fake_nums: int = 26000, **kwargs: Any) -> None:
        super().__init__(fake_nums, **kwargs)

    def setup(self) -> None:
        self._classifier, self._accuracy = load_dataset_classifier(self.dataset)
        if not self._accuracy.is_trusted:
            warn_weak_classifier('The classifier of ClassModes', self._accuracy.value)

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        accuracy = self._accuracy.value
        if not self._accuracy.is_trusted:
            return {'classifier_accuracy': accuracy}
        modes, confident, requested = self.map_fake_chunks(sampler, self._classify_batch).T
        real_labels = torch.as_tensor(get_labels(self.dataset))
        counts = torch.bincount(real_labels, minlength=int(modes.max()) + 1)
        values = {
            'modes': len(modes.unique()),
            # A class absent from the dataset counts as half a sample, which keeps the KL finite.
            'kl': compute_class_kl(modes.long(), counts.clamp_min(0.5) / len(real_labels)),
            'confident': float(confident.mean()),
            'classifier_accuracy': accuracy,
        }
        if requested[0] >= 0:
            predictions, labels = modes.long(), requested.long()
            recalls = compute_recalls(predictions, labels, int(labels.max()) + 1)
            values['label_accuracy'] = float(recalls.nanmean())
            warn_if_labels_are_ignored(predictions, labels, accuracy)
        return values

    def _classify_batch(self, batch: Batch) -> Tensor:
        """Return ``[B, 3]``: the mode, the fraction of confident digits, the requested label."""
        probabilities = self._classifier(batch.samples).softmax(1).cpu()
        confidence, labels = probabilities.unflatten(0, (len(batch.samples), -1)).max(2)
        modes = labels @ 10 ** torch.arange(labels.shape[1]).flip(0)
        requested = torch.full_like(modes, -1) if batch.labels is None else batch.labels
        return torch.stack([modes, (confidence > 0.9).float().mean(1), requested], 1)
